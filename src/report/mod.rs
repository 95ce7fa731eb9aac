//! One renderer for each format.

pub mod changes;
mod grid;
pub mod html;
pub mod junit;
mod markup;
pub mod nagios;
pub mod prometheus;
mod speeds;
pub mod table;
pub mod terminal;
