"""Access to the user's data: counting rows, drawing samples and extracting their rows."""

from minimoo.data.containers import count_rows, take_rows
from minimoo.data.fingerprint import Fingerprint
from minimoo.data.moment_matching import MomentMatcher
from minimoo.data.sampling import Sample, Sampler
from minimoo.data.stream import Stream

__all__ = ["Fingerprint", "MomentMatcher", "Sample", "Sampler", "Stream", "count_rows", "take_rows"]
