//! A radix tree that tells which of a list of prefixes a key begins with.

#[derive(Debug, Default)]
pub struct Prefixes {
    /// The bytes that all prefixes below this node share.
    shared: Box<[u8]>,
    /// The places in the list of the prefixes that end here or above, in order.
    matched: Box<[usize]>,
    /// For each byte up to the last that leads to a child, that child's place; past them all for none.
    branches: Box<[u16]>,
    children: Box<[Prefixes]>,
}

impl Prefixes {
    pub fn new(prefixes: Vec<&[u8]>) -> Self {
        let mut numbered: Vec<_> = prefixes.into_iter().zip(0..).collect();
        numbered.sort_unstable();
        Self::node(&numbered, &[])
    }

    fn node(sorted: &[(&[u8], usize)], above: &[usize]) -> Self {
        let (Some((first, _)), Some((last, _))) = (sorted.first(), sorted.last()) else {
            return Self::default();
        };
        let length = first.iter().zip(*last).take_while(|(a, b)| a == b).count();
        let (ending, longer) =
            sorted.split_at(sorted.partition_point(|(prefix, _)| prefix.len() == length));
        let mut matched: Vec<_> = ending
            .iter()
            .map(|(_, place)| place)
            .chain(above)
            .copied()
            .collect();
        matched.sort_unstable();
        let (bytes, children): (Vec<_>, Vec<_>) = longer
            .chunk_by(|a, b| a.0[length] == b.0[length])
            .map(|group| {
                let tails: Vec<_> = group
                    .iter()
                    .map(|&(prefix, place)| (&prefix[length + 1..], place))
                    .collect();
                (group[0].0[length], Self::node(&tails, &matched))
            })
            .unzip();
        let place = |byte| bytes.binary_search(&byte).unwrap_or(bytes.len()) as u16;
        let branches = bytes
            .last()
            .into_iter()
            .flat_map(|&last| 0..=last)
            .map(place);
        Self {
            shared: first[..length].into(),
            matched: matched.into(),
            branches: branches.collect(),
            children: children.into(),
        }
    }

    #[inline]
    pub fn begin(&self, key: &[u8]) -> bool {
        !self.beginning(key).is_empty()
    }

    /// The places of the prefixes that `key` begins with, in order.
    #[inline]
    pub fn beginning(&self, mut key: &[u8]) -> &[usize] {
        let (mut node, mut matched) = (self, &[][..]);
        // These runs are a few bytes long: a loop beats a call to memcmp.
        while let Some((head, rest)) = key.split_at_checked(node.shared.len())
            && head.iter().zip(&node.shared).all(|(a, b)| a == b)
        {
            matched = &node.matched;
            let place = rest
                .first()
                .and_then(|&byte| node.branches.get(usize::from(byte)));
            let Some(child) = place.and_then(|&place| node.children.get(usize::from(place))) else {
                break;
            };
            (node, key) = (child, &rest[1..]);
        }
        matched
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
                let expected = (0..words.len()).filter(|&at| key.starts_with(&words[at]));
                assert_eq!(
                    tree.beginning(&key),
                    Vec::from_iter(expected),
                    "{words:?} {key:?}"
                );
            }
        }
    }
}
