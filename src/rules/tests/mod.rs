//! Judgement and wording, from snapshots that real lab runs saved.

mod gpus;
mod independence;
mod proofs;
mod registry;
mod saved;
mod wording;

use std::path::Path;

use crate::facts::Snapshot;

fn load(name: &str) -> Snapshot {
    Snapshot::load(&Path::new("fixtures/snapshots").join(format!("{name}.json"))).unwrap()
}

/// Holds text against its reviewed copy in `tests/snapshots`.
fn review(name: &str, text: &str) {
    let text = anstream::adapter::strip_str(text).to_string();
    insta::with_settings!({ snapshot_path => "../../../tests/snapshots", prepend_module_to_snapshot => false }, {
        insta::assert_snapshot!(name, text);
    });
}
