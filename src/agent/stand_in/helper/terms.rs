//! What the stand-in and its helper agree on. Both compile this file.

use core::ffi::{CStr, c_int};

/// One path on each line.
pub const LIBRARIES_VARIABLE: &CStr = c"CLUSTERCHECK_LIBRARIES";
pub const PREFIX_VARIABLE: &CStr = c"CLUSTERCHECK_PREFIX";
/// The descriptor through which the helper is loaded.
pub const IMAGE_VARIABLE: &CStr = c"CLUSTERCHECK_IMAGE";
/// The task's name, and then one operand on each line.
pub const TASK_VARIABLE: &CStr = c"CLUSTERCHECK_TASK";

pub const EXCHANGE: &CStr = c"exchange";
pub const SPAWN: &CStr = c"spawn";
pub const ANSWER_PARENT: &CStr = c"answer-parent";

/// In a larger job, each rank talks to those at a distance of 1, 2, 4, 8 and so on.
pub const ALL_PAIRS_UP_TO: usize = 64;

/// The helper's own exit statuses.
pub const NOT_LOADED: c_int = 116;
pub const UNKNOWN_ABI: c_int = 117;
pub const WRONG_DATA: c_int = 118;
pub const CALL_FAILED: c_int = 119;
