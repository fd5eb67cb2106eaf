//! Stand-ins for the keys that the tests name, since the real ones need the whole engine.

use flushlab_settings::{Key, Kind};

pub(crate) fn all() -> Vec<Key> {
    let kinds = [
        (Kind::Count, "1", "workload.clients workload.scale workload.jobs run.transactions"),
        (Kind::Count, "1", "clog.buffers locks.fast_path_slots vacuum.cost_limit"),
        (Kind::Count, "1", "vacuum.insert_threshold wal.commit_siblings"),
        (Kind::Number, "0", "workload.rate checkpoint.completion_target"),
        (Kind::Bool, "off", "workload.reconnect workload.logged wal.fsync wal.synchronous_commit"),
        (Kind::Bool, "off", "vacuum.auto vacuum.after_inserts"),
        (Kind::Size, "0", "wal.buffers checkpoint.max_wal_size"),
        (Kind::Time, "0", "run.duration checkpoint.timeout wal.commit_delay vacuum.cost_delay"),
        (Kind::Text, "", "engine.version wal.io wal.level wal.compression workload.script"),
        (Kind::Text, "", "workload.protocol workload.transport"),
        (Kind::Variable, "", "workload.variables.*"),
    ];
    let mut keys = Vec::new();
    for (kind, default, names) in kinds {
        let key = |name| Key::new(name, "", (kind.clone(), true), default, None);
        keys.extend(names.split(' ').map(key));
    }
    let limits = Some(("128KiB", "16TiB"));
    keys.push(Key::new("buffers.size", "", (Kind::Size, false), "128MiB", limits));
    keys
}
