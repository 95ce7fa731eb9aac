//! Where ranks land: foreseeing what a launcher will do, and writing the file that makes it do what is wanted.

pub mod arrange;
pub mod fit;

pub mod layout;
pub mod recipe;
pub mod render;

pub mod verify;
