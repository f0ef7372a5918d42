"""Keep the workers busy: plan each slide, cut its blocks, then finish it."""

from pathlib import Path

from tiletrial_core.executor import Executor
from tiletrial_core.progress import note, progress
from wsi.tileset import steps
from wsi.tileset.cohort import Cohort, Member, failure_of
from wsi.tileset.result import SlideResult
from wsi.tileset.store import SlideStore

# The report holds a picture of every slide, so a large cohort gets smaller ones.
_FEW_SLIDES, _LARGE_THUMBNAIL, _SMALL_THUMBNAIL = 40, 900, 440
_MOST_THREADS = 8


def run_cohort(executor: Executor, cohort: Cohort, folder: Path) -> list[SlideResult]:
    """Tile every member. Slides that are under way go first, so few are open at a time."""
    results = {slide.name: slide for slide in cohort.unopened}
    side = _LARGE_THUMBNAIL if len(cohort.members) <= _FEW_SLIDES else _SMALL_THUMBNAIL
    area = sum(member.area for member in cohort.members)
    # With fewer slides than workers, the idle cores help to read the overviews.
    threads = min(_MOST_THREADS, max(1, executor.local_workers // len(cohort.members)))
    blocks_left: dict[str, int] = {}
    done, shown = 0.0, 0
    for member in cohort.members:
        store = SlideStore(folder, member.name)
        executor.submit(steps.prepare, member.request, store, threads, tag=(member, 0))

    with progress("Tiling, per cent", 100) as advance:
        for task in executor.finished():
            member, share = task.tag
            name, request, store = member.name, member.request, SlideStore(folder, member.name)
            if failure := failure_of(task, request.path):
                results.setdefault(name, SlideResult(name, request.path, failure=failure))
            elif task.function is steps.finish:
                results[name] = task.result()
                for warning in results[name].warnings:
                    note(f"Warning: {name}: {warning}")
            elif task.function is steps.prepare:
                blocks = task.result()
                blocks_left[name] = len(blocks)
                share = 0 if blocks else 1
                _submit_blocks(executor, member, store, blocks)
            else:
                blocks_left[name] -= 1
            if blocks_left.get(name) == 0 and name not in results:
                table = cohort.columns, member.columns
                executor.submit(
                    steps.finish, request, store, *table, side, tag=(member, 0), first=True
                )
            done += share * member.area
            advance(round(100 * done / area) - shown)
            shown = round(100 * done / area)
    return [results[name] for name in sorted(results)]


def _submit_blocks(
    executor: Executor, member: Member, store: SlideStore, blocks: list[steps.Block]
) -> None:
    # The largest are started first, so that no worker is left alone with one at the end.
    for block in sorted(blocks, key=lambda block: len(block.tiles)):
        tag = member, 1 / len(blocks)
        executor.submit(steps.cut_block, member.request, store, block, tag=tag, first=True)
