"""Figures published by Figueiredo Paschmann et al., "Active Learners as Efficient PRP Rerankers", arXiv:2605.14236.

Scores are NDCG@10 x 100, for the top 10 of BM25's 100 candidates. They come from the paper and its authors' result
files, and are only ever shown beside a simulation.
"""

N, K = 100, 10

# Table 1: Flan-T5-XL, the mean of TREC DL 2019 and 2020, by (oracle, algorithm).
TABLE_1_BUDGETS = (100, 150, 200, 250, 300, 350, 400, 450, 500)
TABLE_1: dict[tuple[str, str], tuple[float, ...]] = {
    ("bidirectional", "bubble"): (49.27, 49.27, 56.43, 56.43, 56.42, 56.98, 60.25, 60.30, 60.51),
    ("bidirectional", "heap"): (6.81, 6.13, 6.13, 9.28, 23.04, 41.84, 54.29, 62.81, 68.21),
    ("bidirectional", "quick"): (55.92, 55.89, 55.87, 56.20, 56.20, 56.20, 56.40, 56.59, 56.68),
    ("bidirectional", "mohajer"): (30.12, 30.12, 62.34, 64.80, 66.09, 66.28, 66.81, 66.96, 66.96),
    ("bidirectional", "mohajer-bubble"): (30.12, 30.12, 62.34, 64.80, 66.09, 66.28, 66.83, 67.02, 67.02),
    ("bidirectional", "pac"): (49.27, 49.27, 49.27, 49.27, 57.52, 60.59, 60.61, 60.61, 60.61),
    ("randomized", "bubble"): (55.90, 56.11, 59.82, 59.68, 61.95, 62.03, 64.04, 64.00, 65.42),
    ("randomized", "heap"): (6.58, 16.46, 50.17, 65.80, 68.50, 68.41, 68.34, 68.53, 68.71),
    ("randomized", "quick"): (54.49, 54.71, 55.26, 56.20, 57.56, 58.95, 59.81, 61.87, 63.76),
    ("randomized", "mohajer"): (61.36, 65.84, 67.66, 68.00, 68.00, 68.00, 68.00, 68.00, 68.00),
    ("randomized", "mohajer-bubble"): (61.36, 65.84, 67.66, 67.59, 68.14, 68.25, 68.08, 68.08, 68.08),
    ("randomized", "pac"): (49.27, 57.02, 60.01, 60.01, 60.01, 60.01, 60.01, 60.01, 60.01),
}

# With no budget, by (model, oracle, algorithm).
COLLECTIONS: tuple[str, ...] = ("dl19", "dl20", "trec-covid", "touche2020", "scifact")
TO_COMPLETION: dict[tuple[str, str, str], tuple[float, ...]] = {
    ("flan-t5-xl", "bidirectional", "bubble"): (68.44, 66.97, 74.82, 42.82, 71.31),
    ("flan-t5-xl", "bidirectional", "heap"): (70.58, 68.92, 78.25, 28.43, 70.57),
    ("flan-t5-xl", "bidirectional", "quick"): (70.36, 67.19, 77.17, 25.81, 61.39),
    ("flan-t5-xl", "bidirectional", "mohajer"): (66.58, 67.35, 75.98, 25.45, 61.22),
    ("flan-t5-xl", "bidirectional", "mohajer-bubble"): (66.59, 67.45, 75.98, 25.71, 61.88),
    ("flan-t5-xl", "bidirectional", "pac"): (62.60, 58.62, 71.32, 41.10, 70.43),
    ("flan-t5-xl", "randomized", "bubble"): (70.04, 68.31, 78.09, 34.53, 70.19),
    ("flan-t5-xl", "randomized", "heap"): (68.96, 67.71, 76.44, 28.24, 65.98),
    ("flan-t5-xl", "randomized", "quick"): (68.79, 68.16, 76.45, 26.57, 63.53),
    ("flan-t5-xl", "randomized", "mohajer"): (68.73, 67.63, 77.61, 27.20, 62.76),
    ("flan-t5-xl", "randomized", "mohajer-bubble"): (69.47, 66.30, 78.55, 27.94, 63.54),
    ("flan-t5-xl", "randomized", "pac"): (61.05, 58.51, 71.30, 38.77, 68.57),
    ("flan-t5-large", "bidirectional", "bubble"): (63.42, 58.59, 70.93, 44.73, 69.25),
    ("flan-t5-large", "bidirectional", "heap"): (65.01, 62.64, 75.97, 33.21, 67.47),
    ("flan-t5-large", "bidirectional", "quick"): (64.54, 58.47, 76.24, 27.36, 60.08),
    ("flan-t5-large", "bidirectional", "mohajer"): (62.65, 56.06, 76.48, 26.41, 53.85),
    ("flan-t5-large", "bidirectional", "mohajer-bubble"): (62.96, 56.37, 76.55, 26.65, 54.87),
    ("flan-t5-large", "bidirectional", "pac"): (61.74, 57.19, 69.29, 41.43, 68.45),
    ("flan-t5-large", "randomized", "bubble"): (67.61, 63.90, 74.88, 41.19, 67.25),
    ("flan-t5-large", "randomized", "heap"): (62.40, 60.27, 76.88, 29.93, 61.74),
    ("flan-t5-large", "randomized", "quick"): (61.75, 58.11, 75.84, 25.06, 58.73),
    ("flan-t5-large", "randomized", "mohajer"): (60.64, 57.23, 76.19, 24.45, 57.54),
    ("flan-t5-large", "randomized", "mohajer-bubble"): (61.75, 58.82, 76.94, 25.70, 58.80),
    ("flan-t5-large", "randomized", "pac"): (59.98, 57.30, 70.23, 38.23, 66.99),
}

# Each collection's judged queries and relevant judgements, by which a user's copy is recognised.
COLLECTION_SIZES = dict(zip([(43, 4102), (54, 3606), (50, 24673), (49, 932), (300, 339)], COLLECTIONS, strict=True))
TABLE_1_COLLECTIONS, TABLE_1_QUERIES = ("dl19", "dl20"), 97

# Mean calls to completion, by (oracle, algorithm).
CALLS = {
    ("bidirectional", "mohajer"): 399,
    ("randomized", "mohajer"): 232,
    ("bidirectional", "mohajer-bubble"): 427,
    ("randomized", "mohajer-bubble"): 345,
    ("bidirectional", "pac"): 332,
    ("randomized", "pac"): 184,
}
BUBBLE_CALLS = 941  # set beside both oracles
QUICK_SAVING = 7  # Mohajer randomized against QuickSort bidirectional, "up to"
SECONDS_PER_CALL = 0.086  # Flan-T5-XL on an A100
BATCH_SIZE = 10
