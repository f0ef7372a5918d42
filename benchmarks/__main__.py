"""Run every benchmark in turn, each in its own process. docs/figures.md holds the results."""

import subprocess
import sys

BENCHMARKS = (
    "commands",
    "functions",
    "slides.tiling",
    "slides.tissue",
    "slides.serving",
    "slides.overlays",
    "classifiers",
    "bags.learning",
    "models.cohorts",
    "models.encoder_forms",
    "models.embedding",
    "models.gpu",
    "studies.opening",
    "studies.reading_room",
    "studies.reading_slides",
    "studies.slide_studies",
    "statistics",
    "statistics_simulation",
    "answers_simulation",
    "photos",
    "photos_recipes",
    "oralcam",
)

if __name__ == "__main__":
    failed = []
    for name in BENCHMARKS:
        print(f"\n## {name}\n", flush=True)
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
            failed.append(name)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
