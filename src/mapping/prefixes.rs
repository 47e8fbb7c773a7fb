//! A radix tree that tells whether a key begins with any of a set of prefixes.

#[derive(Debug, Default)]
pub struct Prefixes {
    /// The bytes that all prefixes below this node share.
    shared: Box<[u8]>,
    /// Whether a prefix ends here. Longer ones then add nothing, and are left out.
    complete: bool,
    /// The byte that leads to each child.
    branches: Box<[u8]>,
    children: Box<[Prefixes]>,
}

impl Prefixes {
    pub fn new(mut prefixes: Vec<&[u8]>) -> Self {
        prefixes.sort_unstable();
        let (Some(first), Some(last)) = (prefixes.first(), prefixes.last()) else {
            return Self::default();
        };
        let length = first.iter().zip(*last).take_while(|(a, b)| a == b).count();
        let complete = first.len() == length;
        let longer = if complete { &[] } else { &prefixes[..] };
        let (branches, children): (Vec<_>, Vec<_>) = longer
            .chunk_by(|a, b| a[length] == b[length])
            .map(|group| {
                let tails = group.iter().map(|prefix| &prefix[length + 1..]);
                (group[0][length], Self::new(tails.collect()))
            })
            .unzip();
        Self {
            shared: first[..length].into(),
            complete,
            branches: branches.into(),
            children: children.into(),
        }
    }

    #[inline]
    pub fn begin(&self, mut key: &[u8]) -> bool {
        let mut node = self;
        loop {
            let Some((head, rest)) = key.split_at_checked(node.shared.len()) else {
                return false;
            };
            // These runs are a few bytes long: a loop beats a call to memcmp.
            if head.iter().zip(&node.shared).any(|(a, b)| a != b) {
                return false;
            }
            if node.complete {
                return true;
            }
            let Some(child) = node.branches.iter().position(|b| Some(b) == rest.first()) else {
                return false;
            };
            (node, key) = (&node.children[child], &rest[1..]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_trying_every_prefix() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut word = |longest| -> Vec<u8> {
            (0..random.usize(..=longest))
                .map(|_| random.u8(0..3))
                .collect()
        };
        for round in 0..2000 {
            let words: Vec<_> = (0..round % 8).map(|_| word(5)).collect();
            let tree = Prefixes::new(words.iter().map(Vec::as_slice).collect());
            for key in (0..20).map(|_| word(7)) {
                let expected = words.iter().any(|prefix| key.starts_with(prefix));
                assert_eq!(tree.begin(&key), expected, "{words:?} {key:?}");
            }
        }
    }
}
