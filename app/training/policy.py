"""Every size at which a fit changes its way, each with its reason.

They are numbers of rows unless they say otherwise. How the rows arrived never decides.
"""

# Keys and copies
# Past both of these, a copy among the training rows moves a linear model's validation by under
# 0.2%, so copies are not looked for.
AMPLE_ROWS, AMPLE_ROWS_PER_FEATURE = 50_000, 1000
MAX_LISTED_ROWS = 2_000_000  # merging copies holds about 100 bytes a row, also of a stream
KEY_SAMPLE_ROWS = 50_000  # of a stream, from which folds are cut to within half a percent

# Validation
FOLDS = 5
HOLDOUT_SHARE, LEAST_HOLDOUT_SHARE = 0.2, 0.1
HOLDOUT_ROWS = 4000  # as many tell a risk to within about 2%, so the share may then fall
FORWARD_START = 0.5  # the share of the rows that the first step through time learns from
# From these sizes a fit is slow enough to be validated once, and not in folds.
COSTLY_KERNEL, COSTLY_ITERATION, COSTLY_DIRECT_RIDGE = 2000, 5000, 1_000_000

# Ridge: the smaller of rows and features, up to which a decomposition beats iterating.
DIRECT_WHEN_SPARSE, DIRECT_WHEN_DENSE = 2000, 6000
DIRECT_FOR_NEWTON = 600  # when sparse. Each of its steps takes a decomposition of its own
SMALL_DESIGN = 20_000  # values. Up to here the primal is as quick as the dual, and more exact
MAX_EXPANSION = 20_000  # features of a basis whose degree is given
MAX_TRIED_EXPANSION = 1500  # features of one whose degree is tuned
MAX_WORK_FOR_A_TRY = 2e11  # rows × features², about a second
MAX_WORK_FOR_LOGISTIC = 1e9  # rows × features² × classes, for `auto` to try it: about a second
POLYNOMIAL_PATIENCE = 3  # degrees without a gain: odd and even functions skip every other one

# Kernels, under `solver` auto
ALWAYS_SPECTRAL = 300  # an eigendecomposition is then as quick as anything
SPECTRAL_WHEN_TUNED = 3000  # it still beats a factorisation for each alpha
SPECTRAL_WHEN_HINTED = 2000  # … or for each of the few alphas near the likelihood's
EXACT_LEARNED = 4000  # up to here one solve takes about as long as learning its input map
# A row costs the square of its leaves' size. Large tables can afford less of that, and need less.
LEAF_ROWS = {40_000: 2400, 600_000: 750}  # by the rows of the table
CHOLESKY_LOO = 5000  # an inverse's diagonal costs a few factorisations
CHOLESKY = 12_000  # beyond it, conjugate gradients are quicker
EXACT_CG = 50_000  # beyond it, an exact fit takes over a minute on two cores
PRECONDITIONER_RANKS = 50, 2000  # the least that helps, and the most that pays
DEFAULT_CENTRES, FEWEST_CENTRES = 5000, 100
ROWS_RESOLVED_PER_CENTRE = 3  # Nyström cannot use detail that only more rows would show
UNPENALISED = 1e-10  # alpha over the total weight. Below it only a spectrum can tell the rank

# What is reported
CURVE_ROWS_DIRECT, CURVE_ROWS_KERNEL, CURVE_ROWS_OTHER = 20_000, 900, 300  # the largest refit
CURVE_FEATURES = 200  # up to here a direct refit costs about a pass over its rows
MAX_STATISTICS = 4_000_000  # values of the factor that a model keeps for updates: 32 MB
MAX_VALUES_IN_RECORD = 10_000  # coefficients or names; more are at /coefficients
