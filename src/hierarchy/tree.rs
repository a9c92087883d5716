//! A finished tree, and the questions that it answers. Trees can be as deep as they are wide, so
//! nothing here recurses.

use crate::fit::numbering::{largest_first, renumber};
use crate::{Result, require};

/// One row of SciPy's linkage matrix: two nodes, a height and a count of leaves.
pub type Merge = [f64; 4];

/// A valid list of merges. Leaves are the first nodes, and each merge makes the next node.
#[derive(Debug, Clone, Copy)]
pub struct Tree<'a> {
    merges: &'a [Merge],
}

impl<'a> Tree<'a> {
    /// Checks that `merges` join every node once, and count their leaves rightly.
    pub fn new(merges: &'a [Merge]) -> Result<Self> {
        let tree = Self { merges };
        let mut joined = vec![false; tree.root()];
        for (step, &[left, right, height, size]) in merges.iter().enumerate() {
            let made = (tree.leaves() + step) as f64;
            for node in [left, right] {
                require!(
                    (0.0..made).contains(&node) && node as usize as f64 == node,
                    "merge {step} joins node {node}, but only nodes 0 to {} exist by then",
                    made - 1.0
                );
                require!(!joined[node as usize], "merge {step} joins node {node} a second time");
                joined[node as usize] = true;
            }
            require!(
                (0.0..f64::INFINITY).contains(&height),
                "merge {step} has height {height}; heights must be finite and not negative"
            );
            let below = tree.size(left as usize) + tree.size(right as usize);
            require!(size == below as f64, "merge {step} counts {size} leaves, but has {below}");
        }
        Ok(tree)
    }

    /// The number of leaves.
    pub fn leaves(&self) -> usize {
        self.merges.len() + 1
    }

    /// The last node.
    pub fn root(&self) -> usize {
        2 * self.merges.len()
    }

    /// The left and right child of a node, unless it is a leaf.
    pub fn children(&self, node: usize) -> Option<[usize; 2]> {
        self.merge(node).map(|merge| [merge[0] as usize, merge[1] as usize])
    }

    /// The height of a node; 0 for a leaf.
    pub fn height(&self, node: usize) -> f64 {
        self.merge(node).map_or(0.0, |merge| merge[2])
    }

    /// The number of leaves under a node.
    pub fn size(&self, node: usize) -> usize {
        self.merge(node).map_or(1, |merge| merge[3] as usize)
    }

    fn merge(&self, node: usize) -> Option<&Merge> {
        node.checked_sub(self.leaves()).map(|step| &self.merges[step])
    }

    /// Each node that is no leaf with its children, from the first merge to the last.
    pub fn branches(&self) -> impl DoubleEndedIterator<Item = (usize, [usize; 2])> {
        (self.leaves()..=self.root()).filter_map(|node| Some((node, self.children(node)?)))
    }

    /// For each node, how many leaves stand to the left of it.
    pub fn starts(&self) -> Vec<usize> {
        let mut starts = vec![0; self.root() + 1];
        for (node, [left, right]) in self.branches().rev() {
            starts[left] = starts[node];
            starts[right] = starts[node] + self.size(left);
        }
        starts
    }

    /// For each two leaves that stand side by side, from the left, the node that joins them.
    pub fn joints(&self) -> Vec<usize> {
        let (starts, mut joints) = (self.starts(), vec![0; self.merges.len()]);
        self.branches().for_each(|(node, [_, right])| joints[starts[right] - 1] = node);
        joints
    }

    /// Each leaf's cluster before the last `clusters - 1` merges. Order decides, not height, so
    /// ties and inversions cannot change the number of clusters.
    pub fn cut_into(&self, clusters: usize) -> Result<Vec<u32>> {
        require!(
            (1..=self.leaves()).contains(&clusters),
            "n_clusters is {clusters}, but the tree has {} leaves",
            self.leaves()
        );
        Ok(self.labels(|node| node + clusters <= self.root() + 1))
    }

    /// Each leaf's cluster, a cluster being a largest subtree with no merge above `height`.
    pub fn cut_at(&self, height: f64) -> Vec<u32> {
        let mut whole = vec![true; self.root() + 1];
        for (node, [left, right]) in self.branches() {
            whole[node] = self.height(node) <= height && whole[left] && whole[right];
        }
        self.labels(|node| whole[node])
    }

    fn labels(&self, stays_whole: impl Fn(usize) -> bool) -> Vec<u32> {
        let mut labels = vec![0; self.root() + 1];
        let mut sizes = vec![self.leaves() as f64];
        for (node, [left, right]) in self.branches().rev() {
            (labels[left], labels[right]) = (labels[node], labels[node]);
            if !stays_whole(node) {
                sizes[labels[left] as usize] = self.size(left) as f64;
                labels[right] = sizes.len() as u32;
                sizes.push(self.size(right) as f64);
            }
        }
        labels.truncate(self.leaves());
        labels.shrink_to_fit();
        let order = largest_first(&sizes, &labels);
        renumber(&mut labels, &order);
        labels
    }
}
