"""The ladder's constants. Users need none of them; they make an ablation an argument.

A *share* is a fraction of the budget. An *epoch* is a run of generations on one sample.
"""

from dataclasses import dataclass, field

from minimoo.methods.ladder.multi_fidelity import MultiFidelityConfig
from minimoo.methods.ladder.surrogate import SurrogateFactory


@dataclass(frozen=True, kw_only=True)
class PilotConfig:
    """The first evaluations, whose cost decides between the two modes."""

    smallest_rows: tuple[int, int] = (32, 256)  # bounds on the size of the smallest sample
    smallest_divisor: int = 30  # within them, it has the data's rows divided by this
    max_candidates: int = 12
    max_share: float = 0.05  # of the evaluations that the budget covers
    #: The Bayesian mode needs evaluations this slow, or the surrogate would take most of the time,
    bayesian_min_seconds: float = 0.005
    #: and a budget that covers fewer evaluations than this on the smallest sample.
    bayesian_max_timed_count: int = 5000
    bayesian_max_count: int = 400  # the same for a budget of passes alone

    def get_smallest_size(self, row_count: int) -> int:
        low, high = self.smallest_rows
        return min(high, max(low, row_count // self.smallest_divisor))


@dataclass(frozen=True, kw_only=True)
class ScheduleConfig:
    """How the evolutionary mode divides the budget between samples, checks and finalists."""

    first_generation_share: float = 1 / 250  # of the budget for searching
    last_generation_share: float = 1 / 30
    first_sample_divisor: float = 50  # the first sample has at most the data's rows over this
    open_ended_rows: int = 5000  # and without a budget, at most this many
    max_sample_divisor: float = 3  # a sample larger than the rows over this saves too little
    max_sample_cost: float = 0.5  # in passes; the same, for a sample with large fixed costs
    #: A sample is a copy, so it has at most this many rows, or the data's rows over the divisor.
    max_copy_rows: int = 2**20
    max_copy_divisor: int = 20
    doubling_cost_ratio: float = 1.25  # a sample doubles while that raises its cost by less
    min_generations: int = 40  # that must stay affordable after growing ahead of the schedule
    #: The finalists' share of a small budget: by default, with constraints, and for one objective.
    final_share: float = 0.65
    constrained_final_share: float = 0.42
    single_final_share: float = 0.1
    final_share_passes: float = 100  # above this budget, the finalists grow with its square root
    #: The share for full-data checks, and the fewest per batch: by default and with constraints.
    check_share: float = 0.04
    min_checks: int = 6
    constrained_check_share: float = 0.15
    constrained_min_checks: int = 3
    max_checks: int = 12  # per batch
    open_ended_checks: int = 10
    passes_per_probe: float = 50  # of the budget, for each initial full-data evaluation
    gap_loss: float = 0.45  # the hypervolume share lost between n points of a curve, times n
    retained_gain: float = 0.25  # of an epoch's gain on its sample, what holds on the full data


@dataclass(frozen=True, kw_only=True)
class DiagnosticsConfig:
    """When a sample is trusted, judged by *references*: candidates scored on the full data."""

    reference_count: int = 24  # the latest, which resemble the population most
    min_references: int = 6  # for a correlation to be meaningful
    min_agreement: float = 0.3  # the rank correlation below which a sample misleads
    exact_correlation: float = 0.999  # above which a sample equals the full data up to scale
    min_margin_references: int = 3
    margin_references: int = 8  # the nearest to a constraint's bound set its safety margin
    margin_quantile: float = 0.7  # of their errors
    clear_distance: float = 0.05  # relative to a bound; any sample misjudges nearer candidates
    max_objective_error: float = 0.15  # relative; a total or a maximum always exceeds it
    #: Rare rows make some samples far better than others. Samples to draw while all misjudge a
    #: constraint, and while the last has too large an objective error.
    constraint_draws: int = 12
    objective_draws: int = 4


@dataclass(frozen=True, kw_only=True)
class EvolutionaryConfig:
    epoch_generations: int = 10
    growth_factor: int = 3  # of the sample size, from one rung to the next
    min_growth_factor: float = 1.5  # a smaller change does not count as growth
    growth_check_interval: int = 4  # generations between checks for a much larger scheduled size
    min_review_generations: int = 6  # that must stay affordable for a new sample to pay off
    min_gain: float = 1e-3  # in relative hypervolume per epoch; less is stagnation
    max_stagnant_epochs: int = 2  # in a row, on an exact sample, that end a run with no budget
    trial_finalists: int = 4  # scored first, to test the constraints on the full data
    recovery_generations: int = 6  # to regain feasibility if most of them violate one
    recovery_divisor: float = 3  # they take at most the finalists' budget over this
    min_promotion_round: int = 8  # finalists per round under constraints,
    promotion_round_divisor: int = 3  # or the affordable number over this
    vectorized_generation_factor: int = 2  # amortises the fixed cost of a timed generation
    offspring_per_worker: int = 4  # at least, in a timed generation
    #: Without a time budget, the fraction of a generation that may still be open when the next
    #: is created. It is fixed, so that the result does not depend on the workers.
    overlap: float = 0.3


@dataclass(frozen=True, kw_only=True)
class BayesianConfig:
    rung_spacing: int = 4  # the ratio of consecutive sample sizes
    third_rung_rows: int = 30_000  # a third rung exists if the second has more rows than this
    min_rows: int = 1500  # models trained on fewer say little about those trained on many
    sample_share: float = 0.2  # spent evenly on the rungs below the full data
    #: With several workers, a rung ends after this many trainings: the surrogate keeps no more.
    max_rung_trainings: int = 50
    open_ended_passes: float = 100  # the budget that stands in for none
    random_count: int = 12  # initial random candidates,
    random_share: float = 0.12  # within this share;
    min_random_count: int = 3  # and after it
    growth_count: int = 4  # timed trainings, over which random ones grow to the full range of work
    #: The share of the wall time for choosing candidates: with one worker, which waits meanwhile,
    #: and with several, which do not.
    overhead_share: float = 0.08
    parallel_overhead_share: float = 0.3
    batch_sizes: tuple[int, int] = (4, 32)  # the first and the largest; timed batches go down to 1
    batch_growth_interval: int = 120  # observations after which an untimed batch grows
    recent_cost_count: int = 8  # trainings whose mean cost sizes a timed batch
    #: Without a time budget, one candidate may stay open for this many on the present sample.
    members_per_overlap: int = 4
    #: A derived candidate costs no pass. Choices under passes assume this fraction of a training.
    nominal_derived_cost: float = 0.05
    stopped_finalists: int = 8  # of a run that is stopped before it reaches the full data
    max_observations: int = 160  # that the surrogate is fitted to, which bounds a step's time
    max_smaller_observations: int = 50  # of them, from smaller samples than the present one


@dataclass(frozen=True, kw_only=True)
class PortfolioConfig:
    max_pass_share: float = 0.5  # of a budget of passes
    min_distance: float = 0.05  # in some gene, from each earlier member
    default_share: float = 0.3  # of the remaining budget, at most, for the default parameters
    #: A training that stops at the deadline starts if this much of it is expected to fit.
    min_trained_share: float = 0.5
    reserved_share: float = 0.75  # of the remaining time, at most, for the largest member
    off_branch_share: float = 0.03  # at most, for a member that suits another kind of data
    #: A member's derived candidates may cost this ratio of its training, or this share.
    derived_ratio: float = 0.3
    derived_share: float = 0.025
    min_derived_count: int = 7
    untimed_derived_count: int = 24


@dataclass(frozen=True, kw_only=True)
class AcquisitionConfig:
    generations: int = 2  # evolved on the surrogate's predictions for each batch
    parent_count: int = 12
    offspring_count: int = 120
    random_count: int = 40
    shortlist_size: int = 400  # candidates that are valued again after each choice
    draw_count: int = 10  # from each candidate's posterior
    cost_exponent: float = 0.8  # the expected gain is divided by the cost to this power
    cost_caution: float = 0.5  # standard deviations added to a log cost to test affordability
    sample_cost_divisor: float = 15  # on a sample, a training costs at most the rest over this
    exploration: float = 0.6  # scales the posterior's standard deviation on the full data
    optimism: float = 0.5  # in standard deviations, when the front's extent is estimated
    extent_margin: float = 0.5  # of that extent, beyond it, in which a point still adds volume
    min_extent: float = 0.2  # of the distance from the best to the median of all predictions
    log_scale_ratio: float = 5  # an objective that spans a larger factor gets a log scale
    min_trade_off: float = 0.06  # an end that gains less per unit lost does not set the extent
    #: The stride over the derivation's levels when valuing a training: on samples, where derived
    #: candidates join no front, and on the full data.
    derived_strides: tuple[int, int] = (3, 2)
    derived_option_counts: tuple[int, int] = (8, 500)  # for a chosen training, likewise
    fallback_stride: int = 12  # over those options, for a training that may be stopped
    initial_derived_ratio: float = 0.05  # of a training's cost, until one has been measured
    #: A derived candidate must gain this fraction of what its training gains for the same cost.
    min_derived_gain: float = 0.5
    #: The fraction of a training's cost for its nearest derived candidates, whatever their gain.
    unconditional_derived_cost: float = 0.1


@dataclass(frozen=True, kw_only=True)
class VariantConfig:
    """How many values of the free parameters, such as a threshold, each candidate gets."""

    sample_count: int = 3  # for a training on a sample
    #: Those of a training on the full data take this share of a time budget, within these counts.
    share: float = 0.015
    portfolio_share: float = 0.05  # for a member of the portfolio, which is known to be good
    min_count: int = 8
    max_count: int = 160
    #: Under a budget of passes, their count for the first trainings and for later ones.
    early_count: int = 64
    untimed_count: int = 16
    #: A derived candidate gets this many times fewer: under passes, and under a time budget.
    derived_divisors: tuple[int, int] = (4, 12)
    local_share: float = 0.75  # of the variants, which are near a member of the front
    interpolated_share: float = 0.6  # of those, which lie between two neighbouring members
    noise_range: tuple[float, float] = (0.003, 0.15)  # of their standard deviation, in genes


@dataclass(frozen=True, kw_only=True)
class LadderConfig:
    pilot: PilotConfig = PilotConfig()
    schedule: ScheduleConfig = ScheduleConfig()
    diagnostics: DiagnosticsConfig = DiagnosticsConfig()
    evolutionary: EvolutionaryConfig = EvolutionaryConfig()
    bayesian: BayesianConfig = BayesianConfig()
    portfolio: PortfolioConfig = PortfolioConfig()
    acquisition: AcquisitionConfig = AcquisitionConfig()
    variants: VariantConfig = VariantConfig()
    surrogate: SurrogateFactory = field(default_factory=MultiFidelityConfig)
