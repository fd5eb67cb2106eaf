//! What sysfs says about a controller, and so whether it may be taken. This file opens no device.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use flushlab_platform::PciAddress;
use rustix::fs::{Access, access};

use super::refusal;

const NVME_CLASS: &str = "0x010802";
const VFIO: &str = "vfio-pci";
/// Drivers that may stay bound elsewhere in an IOMMU group, since they start no transfer.
const HARMLESS: [&str; 3] = [VFIO, "pci-stub", "pcieport"];

/// The host's PCI devices. Its errors are [`Unsupported`](ErrorKind::Unsupported), and name a remedy.
#[derive(Clone, Debug)]
pub struct PciBus {
    root: PathBuf,
}

impl PciBus {
    /// This host's.
    pub fn of_host() -> Self {
        Self { root: PathBuf::from("/") }
    }

    /// The NVMe controllers, in order.
    pub fn nvme_controllers(&self) -> Vec<PciAddress> {
        let mut addresses = addresses_in(&self.root.join("sys/bus/pci/devices"));
        addresses.retain(|&address| self.is_nvme(address));
        addresses
    }

    /// Whether a driver could be given this controller, were its destruction confirmed.
    pub fn check_free(&self, address: PciAddress) -> io::Result<()> {
        self.group_file(address).map(drop)
    }

    /// The address, and the file through which its IOMMU group is opened.
    pub(crate) fn admit(
        &self,
        named: Option<PciAddress>,
        confirmed: Option<PciAddress>,
    ) -> io::Result<(PciAddress, PathBuf)> {
        let Some(address) = named else {
            return Err(refusal(
                "no NVMe controller is named. Bind a spare one to vfio-pci, set wal.nvme.address or \
                 workload.io.nvme_address to its PCI address, and confirm with --destroy-nvme \
                 ADDRESS that its contents will be destroyed"
                    .to_owned(),
            ));
        };
        // First, so that nobody is invited to confirm a controller that is in use.
        let group = self.group_file(address)?;
        let instead = match confirmed {
            Some(confirmed) if confirmed == address => return Ok((address, group)),
            Some(other) => format!("the confirmation is for {other}"),
            None => "that is not confirmed".to_owned(),
        };
        Err(refusal(format!(
            "the run would destroy the contents of the NVMe controller at {address}, and {instead}. \
             If you can lose them, add --destroy-nvme {address} to the command line"
        )))
    }

    /// Whether one of the kernel's own NVMe controllers has this serial number.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    pub(super) fn kernel_drives(&self, serial_number: &str) -> io::Result<bool> {
        let controllers = match fs::read_dir(self.root.join("sys/class/nvme")) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            controllers => controllers?,
        };
        for controller in controllers {
            let serial = fs::read(controller?.path().join("serial"))?;
            if String::from_utf8_lossy(&serial).trim_matches([' ', '\n', '\0']) == serial_number {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn group_file(&self, address: PciAddress) -> io::Result<PathBuf> {
        crate::os::require_linux("VFIO")?;
        let device = self.device(address);
        let refuse = |why: String| Err(refusal(format!("the NVMe controller at {address} {why}")));
        if !self.is_nvme(address) {
            let what = if device.exists() { "is no NVMe controller" } else { "does not exist" };
            return Err(refusal(format!(
                "the PCI device {address} {what}; `flushlab doctor` lists them"
            )));
        }
        let bind = format!("`driverctl set-override {address} vfio-pci`");
        match link_name(&device.join("driver")).as_deref() {
            Some(VFIO) => {}
            Some(driver) => {
                return refuse(format!(
                    "is in use by the kernel's {driver} driver. Only if nothing on it is mounted or \
                     needed, hand it over with {bind}"
                ));
            }
            None => return refuse(format!("is not bound to vfio-pci. Bind it with {bind}")),
        }
        let number = link_name(&device.join("iommu_group"));
        let is_pretended = read(&device.join("iommu_group/name")) == "vfio-noiommu";
        let Some(number) = number.filter(|_| !is_pretended) else {
            return refuse(
                "has no IOMMU to confine its transfers. Enable the IOMMU in the firmware, and on \
                 Intel boot with intel_iommu=on"
                    .to_owned(),
            );
        };
        for member in addresses_in(&device.join("iommu_group/devices")) {
            let driver = link_name(&self.device(member).join("driver"));
            if let Some(driver) = driver.filter(|driver| !HARMLESS.contains(&driver.as_str())) {
                return refuse(format!(
                    "shares IOMMU group {number} with {member}, which is in use by the kernel's \
                     {driver} driver. Move the drive to another slot"
                ));
            }
        }
        let file = self.root.join("dev/vfio").join(number);
        match access(&file, Access::READ_OK | Access::WRITE_OK) {
            Ok(()) => Ok(file),
            Err(error) => refuse(format!(
                "is reached through {}: {error}. Give yourself that file with chown",
                file.display()
            )),
        }
    }

    fn is_nvme(&self, address: PciAddress) -> bool {
        read(&self.device(address).join("class")) == NVME_CLASS
    }

    fn device(&self, address: PciAddress) -> PathBuf {
        self.root.join(format!("sys/bus/pci/devices/{address}"))
    }
}

fn addresses_in(folder: &Path) -> Vec<PciAddress> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut addresses: Vec<_> =
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    addresses.sort();
    addresses
}

fn link_name(link: &Path) -> Option<String> {
    Some(fs::read_link(link).ok()?.file_name()?.to_string_lossy().into_owned())
}

fn read(file: &Path) -> String {
    fs::read_to_string(file).unwrap_or_default().trim().to_owned()
}

#[cfg(all(test, target_os = "linux"))]
mod tests;
