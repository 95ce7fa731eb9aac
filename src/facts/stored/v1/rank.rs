//! Python environments and containers, in version 1.

use std::collections::BTreeMap;

use crate::base::mirror::mirror;
use crate::facts;

mirror! {
    struct Python = facts::Python {
        prefix: String,
        version: String,
        packages: BTreeMap<String, Option<String>>,
        missing: Vec<String>,
        edits_path: bool,
        syntax_error: Option<String>,
        mpi_error: Option<String>,
        needs_mpi: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")] torch: Option<Torch>,
    }

    struct Torch = facts::Torch {
        full_name: String,
        named_backend: Option<Backend>,
        has_nccl: bool,
        nccl: Option<Nccl>,
    }

    #[serde(rename_all = "snake_case")]
    enum Backend = crate::job::torch::Backend { Gloo, Nccl }

    struct Nccl = facts::Nccl {
        version: String,
        asked_with: Option<String>,
        interface: Option<String>,
        error: Option<String>,
    }

    #[serde(rename_all = "snake_case")]
    enum Container = facts::Container { Entered(value: Inside), Refused(value: String) }

    struct Inside = facts::Inside {
        missing_program: Option<String>,
        unread: Option<String>,
        keeps_environment: bool,
        shares_temporary: bool,
        settings: BTreeMap<String, String>,
    }
}

/// A snapshot tells a broken interpreter only by the words in which it failed.
pub fn cannot_start(python: &facts::Observation<facts::Python>) -> bool {
    matches!(python, facts::Observation::Failed(how) if how.starts_with("Fatal Python error"))
}
