//! Graph algorithms in near-linear time and without recursion, since a kernel may have many thousands of blocks.

use smallvec::SmallVec;

/// The nodes that one node points at.
pub(super) type Edges = SmallVec<[usize; 2]>;

const NONE: usize = usize::MAX;

pub(super) fn reversed<'a>(edges: impl IntoIterator<Item = &'a Edges, IntoIter: ExactSizeIterator>) -> Vec<Edges> {
    let edges = edges.into_iter();
    let mut reversed = vec![Edges::new(); edges.len()];
    for (from, successors) in edges.enumerate() {
        successors.iter().for_each(|&to| reversed[to].push(from));
    }
    reversed
}

/// A depth-first search.
struct Search {
    /// By node: the node that it was found from. A root is its own parent.
    parent: Vec<usize>,
    preorder: Vec<usize>,
    postorder: Vec<usize>,
}

fn search(edges: &[Edges], roots: impl IntoIterator<Item = usize>) -> Search {
    let mut found = Search { parent: vec![NONE; edges.len()], preorder: Vec::new(), postorder: Vec::new() };
    let mut path = Vec::new();
    for root in roots {
        let mut next = Some((root, root));
        loop {
            if let Some((node, parent)) = next.filter(|&(node, _)| found.parent[node] == NONE) {
                found.parent[node] = parent;
                found.preorder.push(node);
                path.push((node, edges[node].iter()));
            }
            let Some((node, successors)) = path.last_mut() else { break };
            next = successors.next().map(|&successor| (successor, *node));
            if next.is_none() {
                found.postorder.push(*node);
                path.pop();
            }
        }
    }
    found
}

/// Names each node's strongly connected component by the node at which it is first entered (Kosaraju).
pub(super) fn components(edges: &[Edges]) -> Vec<usize> {
    let forward = search(edges, 0..edges.len());
    let Search { parent: mut head, preorder, .. } = search(&reversed(edges), forward.postorder.into_iter().rev());
    for node in preorder {
        head[node] = head[head[node]];
    }
    head
}

/// The immediate dominator of each node that the root reaches (Lengauer and Tarjan, with path compression).
pub(super) fn dominators(successors: &[Edges], predecessors: &[Edges], root: usize) -> Vec<Option<usize>> {
    let Search { parent, preorder, .. } = search(successors, [root]);
    let mut number = vec![NONE; successors.len()];
    preorder.iter().enumerate().for_each(|(position, &node)| number[node] = position);
    // From here on a node is its position in preorder.
    let count = preorder.len();
    let mut forest = Forest { semi: (0..count).collect(), ancestor: vec![NONE; count], best: (0..count).collect() };
    let (mut dominator, mut waiting) = (vec![0; count], vec![Edges::new(); count]);
    for node in (1..count).rev() {
        for from in predecessors[preorder[node]].iter().map(|&from| number[from]).filter(|&from| from != NONE) {
            let lowest = forest.lowest(from);
            forest.semi[node] = forest.semi[node].min(forest.semi[lowest]);
        }
        waiting[forest.semi[node]].push(node);
        let parent = number[parent[preorder[node]]];
        forest.ancestor[node] = parent;
        for below in std::mem::take(&mut waiting[parent]) {
            let lowest = forest.lowest(below);
            dominator[below] = if forest.semi[lowest] < forest.semi[below] { lowest } else { parent };
        }
    }
    let mut result = vec![None; successors.len()];
    for node in 1..count {
        if dominator[node] != forest.semi[node] {
            dominator[node] = dominator[dominator[node]];
        }
        result[preorder[node]] = Some(preorder[dominator[node]]);
    }
    result
}

struct Forest {
    semi: Vec<usize>,
    ancestor: Vec<usize>,
    best: Vec<usize>,
}

impl Forest {
    /// The node with the least semidominator on the path from a node up to, but without, its root.
    fn lowest(&mut self, node: usize) -> usize {
        let mut path = SmallVec::<[usize; 16]>::new();
        let mut at = node;
        while self.ancestor[at] != NONE && self.ancestor[self.ancestor[at]] != NONE {
            path.push(at);
            at = self.ancestor[at];
        }
        for &at in path.iter().rev() {
            let above = self.ancestor[at];
            if self.semi[self.best[above]] < self.semi[self.best[at]] {
                self.best[at] = self.best[above];
            }
            self.ancestor[at] = self.ancestor[above];
        }
        self.best[node]
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn graphs() -> impl Strategy<Value = Vec<Edges>> {
        (1..12usize)
            .prop_flat_map(|n| prop::collection::vec(prop::collection::vec(0..n, 0..3).prop_map(Edges::from), n))
    }

    fn reaches(edges: &[Edges], from: usize, to: usize, avoiding: usize) -> bool {
        let mut edges = edges.to_vec();
        if let Some(cut) = edges.get_mut(avoiding) {
            cut.clear();
        }
        search(&edges, [from]).parent[to] != NONE
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_dominator_chain_holds_exactly_the_unavoidable_nodes(edges in graphs()) {
            let found = dominators(&edges, &reversed(&edges), 0);
            for node in (0..edges.len()).filter(|&node| reaches(&edges, 0, node, NONE)) {
                let mut chain: Vec<_> = std::iter::successors(found[node], |&above| found[above]).collect();
                chain.sort_unstable();
                let unavoidable: Vec<_> = (0..edges.len()).filter(|&cut| cut != node && !reaches(&edges, 0, node, cut)).collect();
                prop_assert_eq!(chain, unavoidable);
            }
        }

        #[test]
        fn nodes_share_a_component_when_they_reach_each_other(edges in graphs()) {
            let head = components(&edges);
            for (a, b) in (0..edges.len()).flat_map(|a| (0..a).map(move |b| (a, b))) {
                prop_assert_eq!(head[a] == head[b], reaches(&edges, a, b, NONE) && reaches(&edges, b, a, NONE));
            }
        }
    }
}
