//! The guards, against a mock of sysfs.

use std::os::unix::fs::symlink;

use tempfile::TempDir;

use super::*;

const SPARE: &str = "0000:01:00.0";
const OTHER: &str = "0000:02:00.0";

struct Mock(TempDir);

impl Mock {
    /// A controller that is ready to be taken, in group 7.
    fn new() -> Self {
        let mock = Self(TempDir::new().unwrap());
        mock.add(SPARE, NVME_CLASS, Some(VFIO), Some(7));
        mock.write("dev/vfio/7", "");
        mock
    }

    fn add(&self, address: &str, class: &str, driver: Option<&str>, group: Option<u32>) {
        let device = self.0.path().join("sys/bus/pci/devices").join(address);
        self.write(&format!("sys/bus/pci/devices/{address}/class"), class);
        if let Some(driver) = driver {
            symlink(format!("../../drivers/{driver}"), device.join("driver")).unwrap();
        }
        if let Some(group) = group {
            let group = format!("sys/kernel/iommu_groups/{group}");
            self.write(&format!("{group}/devices/{address}"), "");
            symlink(self.0.path().join(group), device.join("iommu_group")).unwrap();
        }
    }

    fn write(&self, file: &str, line: &str) {
        let path = self.0.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{line}\n")).unwrap();
    }

    fn bus(&self) -> PciBus {
        PciBus { root: self.0.path().to_owned() }
    }

    fn check(&self, named: Option<&str>, confirmed: Option<&str>) -> io::Result<()> {
        let parse = |text: &str| text.parse().unwrap();
        self.bus().admit(named.map(parse), confirmed.map(parse)).map(drop)
    }

    #[track_caller]
    fn refuses(&self, named: Option<&str>, confirmed: Option<&str>, words: &str) {
        let error = self.check(named, confirmed).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[test]
fn a_controller_must_be_both_named_and_confirmed() {
    let mock = Mock::new();
    mock.check(Some(SPARE), Some("01:00.0")).unwrap();
    mock.refuses(None, None, "no NVMe controller is named");
    mock.refuses(None, Some(SPARE), "no NVMe controller is named");
    mock.refuses(Some(SPARE), None, "add --destroy-nvme 0000:01:00.0");
    mock.refuses(Some(SPARE), Some(OTHER), "the confirmation is for 0000:02:00.0");
}

#[test]
fn no_confirmation_opens_one_that_is_not_free() {
    for (class, driver, group, words) in [
        (NVME_CLASS, Some("nvme"), Some(8), "in use by the kernel's nvme driver"),
        (NVME_CLASS, None, Some(8), "not bound to vfio-pci"),
        (NVME_CLASS, Some(VFIO), None, "no IOMMU"),
        (NVME_CLASS, Some(VFIO), Some(8), "dev/vfio/8"),
        ("0x020000", Some(VFIO), Some(7), "is no NVMe controller"),
    ] {
        let mock = Mock::new();
        mock.refuses(Some(OTHER), Some(OTHER), "does not exist");
        mock.add(OTHER, class, driver, group);
        mock.refuses(Some(OTHER), Some(OTHER), words);
        assert_eq!(mock.bus().nvme_controllers().len(), 1 + usize::from(class == NVME_CLASS));
    }
}

#[test]
fn its_group_must_be_real_and_free_too() {
    let mock = Mock::new();
    mock.add("0000:00:1c.0", "0x060400", Some("pcieport"), Some(7));
    mock.check(Some(SPARE), Some(SPARE)).unwrap();
    mock.add(OTHER, "0x010601", Some("ahci"), Some(7));
    mock.refuses(
        Some(SPARE),
        Some(SPARE),
        "with 0000:02:00.0, which is in use by the kernel's ahci",
    );
    mock.write("sys/kernel/iommu_groups/7/name", "vfio-noiommu");
    mock.refuses(Some(SPARE), Some(SPARE), "no IOMMU");
}

#[test]
fn a_drive_that_the_kernel_has_by_another_port_is_known_by_its_serial_number() {
    let mock = Mock::new();
    assert!(!mock.bus().kernel_drives("S6B0").unwrap());
    mock.write("sys/class/nvme/nvme0/serial", "S6B0    ");
    assert_eq!(
        ["S6B0", "S6B1"].map(|serial| mock.bus().kernel_drives(serial).unwrap()),
        [true, false]
    );
}
