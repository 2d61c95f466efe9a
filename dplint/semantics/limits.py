"""Every limit of the analysis, with its reason. Each is the most that one question may take."""

# Evaluating an expression.
EVALUATION_DEPTH = 80
"""Each level takes a dozen Python frames, and real expressions nest far less."""
EVALUATION_STEPS = 600
"""A value that passes through a factory, a config object and a few callers fits."""
QUICK_STEPS = 60
"""For questions that are asked of every call, where most answers are near at hand."""
SHALLOW_STEPS = 14
"""For the receivers of methods such as `get` and `to`, which are nearly always a library's."""
VALUES = 64
"""Alternatives multiply at each operator. Those past this become one unknown value."""
BRANCHES = 64
"""Telling which assignments hide others compares each pair of them."""
LIBRARY_NAME_LENGTH = 120
"""`node = node.next` in a loop would lengthen a dotted name for ever."""
SCENARIOS = 48
"""Each open flag doubles the scenarios in which a loader's options are compared."""
CASES_OF_A_TEST = 12
"""A condition with more outcomes than this is taken as one open flag."""

# Calls.
CALL_STACK = 12
"""Recursion would make frames without end."""
SETUP_FRAMES = 200
"""A model's constructor can build thousands of layers, and a dataset's does not."""
REACH_DEPTH = 7
"""Enough for a transform inside a composition inside a wrapped dataset."""
REACH_FRAMES = 200
"""Per-sample code that leads into a whole library is cut at its far end."""
WHOLE_REACH_FRAMES = 400
"""Each function is entered once, and only to make sure that something is absent."""
FAR_CALLS = 2
"""A helper that is called all over a library behaves alike each time."""
NEAR_CALLS = 3
"""A loop's own work is in its body or a helper or two. Deeper lies the model."""
READER_FRAMES = 40
"""A reader that holds a file uses it within its first few methods."""

# Searching the project.
CALLERS = 24
"""Each caller is evaluated in a frame of its own."""
FILES_WITH_CALLERS = 32
"""The calls in all of them are parsed and compared, to keep one of each kind."""
REFERENCES = 32
"""Each is evaluated, to see whether it calls the function and what it passes."""
RANKED_DEPTH = 3
"""Enough to tell calls apart by a transform in a list in a composition."""
UNRANKED = 4
"""No search keeps fewer results than this, so their order need not be worked out."""
CALLER_DEPTH = 4
"""The chains of callers multiply at each level."""
FILES_FOR_A_METHOD = 12
"""A method name in more files than this is a common one, such as `train`."""
REGISTERED = VALUES - 4
"""Under an unknown key each entry is parsed and followed. A larger registry gives none."""
REGISTRAR_FRAMES = 6
"""A decorator stores what it is given by itself, or through a helper or two."""
SUBCLASSES = 8
"""Inherited code is evaluated once for each subclass."""
FILES_WITH_A_NAME = 100
"""A name in more files is a framework's own, such as its base class. A few uses tell nothing."""
FILES = 20
"""Each file that a search enters has to be parsed."""
DATASETS = 6
"""All per-sample code is read once for each object of a dataset class."""
ALIKE_DATASETS = 3
"""One builder usually makes a training, a validation and a test set."""

# Following a value.
LOADER_STEPS = 1500
"""A loader is followed through trainers, wrappers and all of their callers."""
FORWARD_STEPS = 300
"""An object that is stored on a trainer is seen in all of its methods."""
BACKWARD_STEPS = 400
"""A sample that is built by a few helpers fits. What passes through a model does not."""
WHOLE_TRACE_STEPS = 4000
"""Each expression is read once, and only to make sure that something is absent."""
FOLD_STEPS = 4000
"""A fold has no answer until it has met every operand, and `__getitem__` can be long."""
PATH_LENGTH = 6
"""`node = node["next"]` in a loop would lengthen the path of keys for ever."""
STEPS_TO_A_LOADER = 60
"""Asked of every object that can be indexed. A dataset meets its loader soon."""
STEPS_TO_A_HANDLE = 60
"""Asked of every read in per-sample code. A handle is kept close to where it is read."""
STREAM_PARTS = 200
"""Generators that hand items on to each other may be entered by many chains of calls."""
FRAMES_TO_A_DATASET = 120
"""A helper is a few calls from its dataset. Further up lies the whole program."""
NESTING = 4
"""An object that is put into a container in a loop would nest for ever."""
WRAPPING = 4
"""Wrappers of samplers, loaders and datasets seldom go three deep, and may form a cycle."""
SPLIT_PARTS = 4
"""Parts past the fourth are folds, which are all used alike."""
PICKLED_OBJECTS = 40
"""A dataset that holds a trainer or a model leads to the whole program."""

# Checking a file again under its configs.
LAUNCHED_STEPS = 150
"""Stands for `QUICK_STEPS`, since each key and each caller on the way to a setting takes a few."""
PATH_DEPTH = 10
"""A path that is built from itself in a loop would lengthen for ever."""
LAUNCHES = 8
"""Each is a check of the file. After these, only experiments with a value not yet seen count."""
LAUNCHES_WITH_NEW_VALUES = 40
"""A project may name another dataset class in each of hundreds of experiments."""
LAUNCHED_FRAMES = 9000
"""For all launches of a file. Most take a few hundred each, and a large builder all."""
SEARCHES_FOR_A_CAUSE = 24
"""Each is a check of the file with some settings left unknown."""

# Proving a fix safe. A proof that meets one of these fails, and the fix is unsafe.
PROGRAM_FILES = 400
"""Every read of a name is searched for in all of them."""
ROUTES = 32
"""The proof is repeated for each chain of calls."""
ROUTE_LENGTH = 8
"""Recursion would lengthen a chain of calls for ever."""
ACCOUNTED_USES = 1500
"""An object with more uses than this is all over its program."""
STEPS_OF_AN_UNSAFE_FIX = 3
"""More loops could only add assumptions to a fix that is unsafe already."""
ACCOUNTED_NESTING = 5
"""One more than `NESTING`, so that a proof sees all that a finding saw."""
EFFECT_FRAMES = 150
"""A step that enters more functions than this is more than plain training."""
PROOF_DEPTH = 6
"""Variables that are assigned to each other may form a cycle."""
DEVICE_ORIGIN_DEPTH = 3
"""Every operand is followed at each level."""
FILES_WITH_LOADERS = 12
"""All loaders of each are read, to see which of them share a seed."""
