"""Every tuned number of the voters, with its evidence.

The figures are mean ARI, or a change in it, on the two thirds of the corpus that were used
for tuning; docs/accuracy.md describes it. A pair holds the ends of a linear ramp.
"""

# Extreme values that a column's range leaves out, at each end. This is what makes wild rows
# harmless; tables score .635 from 0 to 6.
WILD = 3
# The skew that logarithms leave. Tables: .636; .610 at 0, .629 at 1, .614 with no logarithms.
SKEW = 0.5
# The deviation of the columns' log spreads at which their units are dropped.
# Always dropping them costs shapes .02, and never costs tables .04.
UNITS = 0.5, 1.0
# The columns at which rows count by their direction. (8, 32) or (64, 512): -.01 to -.03.
WIDE = 16, 128
# The share of cells at their column's floor at which a wide table is counts. Never: -.07.
EMPTY = 0.1, 0.5
# A wide table keeps the root of its columns' ratios of spread, up to this ratio.
# At 1, tables of principal components lose .04.
TILT = 4
# The principal axes that are kept. 25: -.015. 100: -.008.
AXES = 50
# The leading axes are 2k and this many. 0: -.008. 15: -.005.
LEAD = 5
# The axes that a mixture sees. 15 and 50 score the same.
MIXTURE_AXES = 30
# The share of the variance that is added to a mixture's. .001: the same. .1: tables -.008.
FLOOR = 0.01
# A centroid voter has this over k starts, from 3 to 20. On eight unsteady sets, 5 lose .04.
STARTS = 100
# A sample's neighbours. 10: -.008. 25: shapes -.017, tables +.009.
NEIGHBOURS = 15
# The power of the subspace affinity. 2: motion -.013, wide sets -.02. 10: the same.
SHARPNESS = 6
# The power of two parts' volumes when they are joined. At 1, that voter alone loses .025.
MERGE = 1.5
# The agreement of the tree and the density at which no other voter is asked about many
# samples. Among few too, it would cost motion .015.
DECIDED = 0.985
# The votes of each mixture that starts from the majority. 0: tables -.03. 4: the same.
SECOND = 2
# The log ratio of leaks, for each dimension, at which a valley equals all other votes.
# .2: tables -.03. .8: shapes -.03.
VALLEY = 0.4
# The noise in the subspaces' Gaussians, over the ridge. At 1, lit faces show no evidence.
QUIET = 0.25
# The evidence for each unit of log fall in variance from axis 1 to 2k + 1. At 0: motion -.024.
THIN = 0.2
# The evidence at which subspaces equal all other votes. .3: -.007. 2: motion -.027.
SUBSPACE = 0.8
# The power from evidence to votes. 2: tables -.03. 8: the same.
STEEPNESS = 4
# A sample's random edges in the template. 10 score within .005.
MATES = 30
# The weight of each measure in the search for k. They were fitted together, to the score that
# each k gives. Without its measure, the mean over families falls by the figure beside a weight.
K_WEIGHTS = {
    "crispness": 27.0,  # .04
    "modularity": 13.0,  # .04
    "wide subspaces": 1.8,  # .03
    "gap": 1.2,  # .01
    "ward": 2.1,  # .01
    "valleys": 6.5,  # .01, and .04 on shapes
    "steadiness": 16.0,  # .08 on vectors
    "thin subspaces": 0.55,  # .05 on motion
    "subspaces": 4.0,  # Not fitted. It lets an almost disconnected subspace graph decide.
}
# The clumping, times the fourth root of n, that 94% of 232 tables of noise stay below.
CLUMPING = 0.85
# A clear k needs this many times that clumping, this gap, and this lead in score.
CLEAR_CLUMPING, CLEAR_GAP, CLEAR_LEAD = 4, 0.3, 1.6
# It also needs this gap in the voters' agreement. Without, 69% of clear verdicts reach .7.
CLEAR_AGREEMENT = 0.8
# Limits on cost, which were not tuned: the samples that vote, those that a tree is grown on,
# the clusters that the voters can part, and the islands that a survey can hold.
SURVEY = 5000
TREE_SAMPLES = 2000
MOST_CLUSTERS = 100
MOST_ISLANDS = 1000
