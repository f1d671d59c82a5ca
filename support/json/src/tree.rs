//! Several paths merged by their common prefixes.

use crate::path::{JsonPath, Step};

/// What a node records about the paths that reach it. A path's number is its index in the list that
/// the tree was built from. Each scanner chooses the form that is fastest for it.
pub trait PathSet: Default {
    /// The path ends at this node.
    fn add_ending(&mut self, number: usize);

    /// The path goes on below this node.
    fn add_passing(&mut self, _number: usize) {}
}

/// The numbers of the paths that end at the node.
impl PathSet for Vec<usize> {
    fn add_ending(&mut self, number: usize) {
        self.push(number);
    }
}

/// A node stands for one JSON value. Keys and indexes are kept apart, so that scanning an object
/// costs nothing for indexes.
#[derive(Clone, Debug, Default)]
pub struct PathTree<S> {
    pub paths: S,
    /// The wanted members, if the value is an object.
    pub members: Vec<(String, Self)>,
    /// The wanted elements, if the value is an array.
    pub elements: Vec<(usize, Self)>,
}

impl<S: PathSet> PathTree<S> {
    pub fn new<'a>(paths: impl IntoIterator<Item = &'a JsonPath>) -> Self {
        let mut root = Self::default();
        for (number, path) in paths.into_iter().enumerate() {
            let mut node = &mut root;
            for step in path.steps() {
                node.paths.add_passing(number);
                node = match step {
                    Step::Key(key) => find_or_add(&mut node.members, key),
                    Step::Index(index) => find_or_add(&mut node.elements, index),
                };
            }
            node.paths.add_ending(number);
        }
        root
    }

    /// The node of an array's element, if any path leads there.
    #[inline]
    pub fn element(&self, index: usize) -> Option<&Self> {
        self.elements.iter().find(|(wanted, _)| *wanted == index).map(|(_, node)| node)
    }
}

fn find_or_add<'a, K: Clone + PartialEq, V: Default>(
    children: &'a mut Vec<(K, V)>,
    key: &K,
) -> &'a mut V {
    let at = children.iter().position(|(known, _)| known == key).unwrap_or_else(|| {
        children.push((key.clone(), V::default()));
        children.len() - 1
    });
    &mut children[at].1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_share_the_nodes_of_their_prefix() {
        let paths = ["a[1]", "a", "a.1", "a[1]"].map(|text| text.parse::<JsonPath>().unwrap());
        let root = PathTree::<Vec<usize>>::new(&paths);
        let [(key, a)] = &root.members[..] else { panic!("{root:?}") };
        assert_eq!((key.as_str(), &a.paths), ("a", &vec![1]));
        assert_eq!(a.element(1).unwrap().paths, [0, 3]);
        assert_eq!(a.members[0].1.paths, [2]);
        assert!(a.element(0).is_none());
    }
}
