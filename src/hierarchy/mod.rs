//! Hierarchical clustering.

pub mod newick;
pub mod tree;
