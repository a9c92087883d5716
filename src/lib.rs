//! covey
