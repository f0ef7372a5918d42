"""Where a cohort's feature files go: into the store, or into a folder under their slides' names."""

import shutil
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import h5py

import wsi
from classifiers.features.files import FeatureFile, open_features
from classifiers.features.slides.embedder import Embedder
from classifiers.features.slides.encoding import UNFINISHED_FOLDER, Encoding
from classifiers.features.slides.planning import KeyedSlide
from classifiers.features.spaces import scales_differ
from classifiers.features.store import kept_slide, known_places, remember
from classifiers.features.writing import name_slide
from tiletrial_core.errors import InputError
from tiletrial_core.files import replacing

Keyed = Mapping[str, KeyedSlide]


@dataclass
class InStore:
    """Features stay wherever they are found, and new ones go into the store."""

    store: Path

    def target(self, name: str, key: str) -> Path:
        return kept_slide(self.store, key)

    def find(self, slides: Keyed, how: Encoding) -> dict[str, FeatureFile]:
        """The files that exist already, by their keys."""
        keys = {slide.key for slide in slides.values()}
        places = ((path, key) for key in keys for path in known_places(self.store, key))
        return {key: file for path, key in places if (file := how.usable(path, key))}

    def place(self, slides: Keyed, found: dict[str, FeatureFile]) -> dict[str, FeatureFile]:
        """The file of each slide whose key was found, by the slide's name."""
        return {name: found[slide.key] for name, slide in slides.items() if slide.key in found}

    def tidy(self, slides: Keyed) -> None:
        """Remove what the finished files replace."""


@dataclass
class InFolder(InStore):
    """Each slide gets `NAME.h5`, and the store is told where that is."""

    folder: Path

    def target(self, name: str, key: str) -> Path:
        return self.folder / f"{name}.h5"

    def find(self, slides: Keyed, how: Encoding) -> dict[str, FeatureFile]:
        present = self._present()
        for file in present:
            self._refuse_other_kind(file, how.embedder, slides)
        own = {file.key: file for file in present if how.usable(file.path, file.key)}
        return super().find(slides, how) | own

    def place(self, slides: Keyed, found: dict[str, FeatureFile]) -> dict[str, FeatureFile]:
        targets = {
            name: self.target(name, each.key) for name, each in slides.items() if each.key in found
        }
        # No copy takes its place before all are made, since two slides may have swapped names.
        with ExitStack() as copies:
            for name, target in targets.items():
                slide, source = slides[name], found[slides[name].key]
                if not _is_in_place(target, slide, source):
                    copy = shutil.copyfile(source.path, copies.enter_context(replacing(target)))
                    with h5py.File(copy, "r+", locking=False) as file:
                        name_slide(file, name, slide.facts.path)
        for name, target in targets.items():
            remember(self.store, slides[name].key, target)
            found[slides[name].key] = open_features(target)
        return {name: open_features(target) for name, target in targets.items()}

    def tidy(self, slides: Keyed) -> None:
        """A renamed slide's earlier file would otherwise pass for one more slide."""
        present, paths = self._present(), {slide.facts.path for slide in slides.values()}
        current = {file.key for file in present if file.path.stem in slides}
        for file in present:
            source = file.slide.path
            is_gone = source in paths or not wsi.slide_file(Path(source)).exists()
            if file.path.stem not in slides and file.key in current and is_gone:
                file.path.unlink()
        work = self.folder / UNFINISHED_FOLDER
        if not any(work.glob("*.vectors")):
            shutil.rmtree(work, ignore_errors=True)

    def _present(self) -> list[FeatureFile]:
        files = []
        for path in sorted(self.folder.glob("[!.]*.h5")):
            with suppress(InputError):  # A damaged one is made again.
                files.append(open_features(path))
        return files

    def _refuse_other_kind(self, file: FeatureFile, embedder: Embedder, slides: Keyed) -> None:
        space, own = file.space, slides.get(file.path.stem)
        same_encoder = (space.digest, space.views) == (embedder.digest, embedder.views)
        sides = (slide.microns for slide in ([own] if own else slides.values()))
        other_scale = slides and all(scales_differ([space.microns or x, x]) for x in sides)
        if not same_encoder or other_scale:
            raise InputError(
                f"{self.folder} holds features of another encoder or scale: {file.path.name} has "
                f"{space.describe()}. Choose a new folder, so that the two are not mixed."
            )


def _is_in_place(target: Path, slide: KeyedSlide, source: FeatureFile) -> bool:
    with suppress(InputError):
        file = open_features(target)
        wanted = slide.key, slide.facts.path, source.precision
        return (file.key, file.slide.path, file.precision) == wanted
    return False
