def weighted(setup, mark="", count="len(data)"):
    return f"""
        from collections import Counter
        from sklearn.utils.class_weight import compute_class_weight
        {setup}
        sampler = WeightedRandomSampler(weights, {count})  {mark}
        DataLoader(data, sampler=sampler)
    """


def per_class(setup):
    return weighted(setup, "# error")


CASES = {
    "a tally that is as long as a list of classes": weighted(
        """class Clips:
            def __init__(self, text):
                self.classes = text.split()
            def shares(self):
                seen = np.zeros(len(self.classes))
                for _, kind in self.rows:
                    seen[kind] += 1
                return 1 / seen
        weights = Clips(text).shares()""",
        "# error",
    ),
    "as long as a list that may hold each sample's class": weighted(
        """class Clips:
            def __init__(self, text):
                self.classes = text.split()
            def shares(self):
                shares = np.zeros(len(self.classes))
                for position, kind in enumerate(self.classes):
                    shares[position] = rarity[kind]
                return shares
        weights = Clips(text).shares()"""
    ),
    "a count with its noun first": weighted(
        "weights = [1 / (labels == c).sum() for c in range(data.cls_num)]", "# warning"
    ),
    "bincount": per_class("weights = 1.0 / torch.bincount(labels).float()"),
    "unique": per_class("_, n = np.unique(labels, return_counts=True); weights = n.sum() / n"),
    "unique by index": per_class("weights = 1 / np.unique(labels, return_counts=True)[1]"),
    "Counter": per_class("weights = torch.tensor([1 / n for n in Counter(labels).values()])"),
    "pandas": per_class("weights = 1 / table.label.value_counts().sort_index().values"),
    "scikit-learn": per_class("weights = compute_class_weight('balanced', classes=c, y=labels)"),
    "over the classes": per_class("weights = [1 / (labels == c).sum() for c in data.classes]"),
    "over their number": per_class("weights = [share(c) for c in range(args.num_classes)]"),
    "filled in": per_class("weights = np.zeros(n_classes); weights[0] = 3; weights /= 2"),
    "appended": per_class("weights = []\n        for c in set(labels): weights.append(share(c))"),
    "as many draws as classes": weighted(
        "weights = 1 / np.bincount(labels)", "# error", "len(weights)"
    ),
    "written out": weighted("weights = 1 / torch.Tensor([900, 100])", "# warning"),
    "written out for a few samples": weighted("weights = [0.1, 0.9, 0.4]", count="5"),
    "indexed by the labels": weighted("weights = (1 / np.bincount(labels))[labels]"),
    "the name is reused": weighted("weights = 1 / np.bincount(y); weights = weights[y]"),
    "over the samples": weighted("n = Counter(labels); weights = [1 / n[y] for y in labels]"),
    "appended for each sample": weighted("weights = []\n        for y in ys: weights.append(w[y])"),
    "extended for each class": weighted("weights = []\n        for c in set(y): weights.extend(w)"),
    "added for each class": weighted("weights = []\n        for c in set(y): weights += [c] * n"),
    "repeated": weighted("weights = [0.1] * negatives + [0.9] * positives"),
    "the inverse of unique": weighted("_, weights = np.unique(y, return_inverse=True)"),
    "mapped": weighted("weights = table.label.map(1 / table.label.value_counts())"),
    "summed over labels": weighted("weights = (hot / np.bincount(y)).sum(1)"),
    "one sample for each patient": weighted("weights = [risk(p) for p in table.patient.unique()]"),
    "counts of something else": weighted("weights = 1 / np.bincount(sites)", "# warning"),
    "counts out of sight": weighted("weights = 1 / data.samples_per_class", "# warning"),
    "unknown": weighted("weights = class_weights"),
    "picks a source": """
        for source in WeightedRandomSampler(1 / np.bincount(labels), 100):
            read(source)
    """,
    "across functions and files": """
        from balance import make_sampler
        DataLoader(data, sampler=make_sampler(data.targets))
        # file: balance.py
        def count(labels):
            return np.bincount(labels), len(labels)
        def make_sampler(labels):
            counts, total = count(labels)
            return WeightedRandomSampler(weights=total / counts, num_samples=total)  # error
    """,
    "returned to a caller out of sight": """
        def make_sampler(labels):
            return WeightedRandomSampler(1 / np.bincount(labels), len(labels))  # warning
    """,
    "tallied under any name": weighted(
        "a = load(); weights = 1 / np.array([(a == c).sum() for c in np.unique(a)])", "# warning"
    ),
    "a local name for the labels": per_class("a = data.targets; weights = 1 / np.bincount(a)"),
    "appended, then spread over the samples": weighted(
        "weights = []\n        for c in set(y): weights.append(share(c))"
        "\n        weights = np.array(weights)[y]"
    ),
    "grouped by label": per_class("weights = 1 / table.groupby('label').size()"),
    "grouped by patient": """
        weights = table.groupby("patient")["scan"].count()
        DataLoader(patients, sampler=WeightedRandomSampler(weights, len(patients)))
    """,
    "a sum over the rows of the labels": """
        weights = 1.0 / labels.sum(axis=0)
        DataLoader(data, sampler=WeightedRandomSampler(weights, len(data)))  # warning
        DataLoader(data, sampler=WeightedRandomSampler((labels * weights).sum(axis=1), len(data)))
    """,
}


def test_case(workspace, case):
    workspace.verify("DPL605", case)
