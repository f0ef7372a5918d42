"""How busy the GPU is, as nvidia-smi reports it."""

import os
import subprocess
import threading
import time
from dataclasses import dataclass, field
from statistics import mean

from classifiers.networks.installation import has_nvidia_driver

_PAUSE = 0.2


@dataclass
class GpuLoad:
    """Samples, each a time and a share, taken while the `with` block runs."""

    samples: list[tuple[float, float]] = field(default_factory=list)

    def __enter__(self) -> "GpuLoad":
        self._stop, self._thread = threading.Event(), threading.Thread(target=self._sample)
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._stop.set()
        self._thread.join()

    def _sample(self) -> None:
        first = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
        query = "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", f"--id={first}"
        while has_nvidia_driver() and not self._stop.wait(_PAUSE):
            percent = subprocess.run(["nvidia-smi", *query], capture_output=True).stdout.strip()
            if percent.isdigit():
                self.samples.append((time.perf_counter(), int(percent) / 100))

    def busy(self, seconds: float) -> float | None:
        """The mean over the last `seconds` of work, which leaves out loading and compiling."""
        if not self.samples:
            return None
        end = max((when for when, share in self.samples if share), default=self.samples[-1][0])
        return mean(share for when, share in self.samples if 0 <= end - when <= max(seconds, 0))
