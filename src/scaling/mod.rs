//! How many ranks are worth asking for.
