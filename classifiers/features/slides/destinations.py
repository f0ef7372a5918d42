"""Where a cohort's feature files go: into the store, or into a folder under their slides' names."""

import shutil
from collections.abc import Collection, Mapping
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
from classifiers.features.store import kept_slide, known_places, make_room, remember
from classifiers.features.writing import name_slide
from tiletrial_core.errors import InputError
from tiletrial_core.files import replacing
from tiletrial_core.progress import note
from tiletrial_core.wording import counted

Keyed = Mapping[str, KeyedSlide]


@dataclass
class InStore:
    """Features stay wherever they are found, and new ones go into the store."""

    store: Path

    def target(self, name: str, key: str) -> Path:
        return kept_slide(self.store, key)

    def announce(self, count: int) -> None:
        note(f"Embedding {counted(count, 'slide')}. Later runs find the features in {self.store}.")

    def find(self, slides: Keyed, how: Encoding) -> dict[str, FeatureFile]:
        """The files that exist already, by their keys."""
        self.tidy(slides)
        return self._known({slide.key for slide in slides.values()}, how)

    def _known(self, keys: Collection[str], how: Encoding) -> dict[str, FeatureFile]:
        places = ((path, key) for key in keys for path in known_places(self.store, key))
        return {key: file for path, key in places if (file := how.usable(path, key))}

    def place(self, slides: Keyed, found: dict[str, FeatureFile]) -> dict[str, FeatureFile]:
        """The file of each slide whose key was found, by the slide's name."""
        return {name: found[slide.key] for name, slide in slides.items() if slide.key in found}

    def tidy(self, slides: Keyed) -> None:
        """Remove what the finished files replace."""
        make_room(self.store, (kept_slide(self.store, slide.key) for slide in slides.values()))


@dataclass
class InFolder(InStore):
    """Each slide gets `NAME.h5`, and the store is told where that is."""

    folder: Path

    def target(self, name: str, key: str) -> Path:
        return self.folder / f"{name}.h5"

    def announce(self, count: int) -> None:
        note(f"Embedding {counted(count, 'slide')}.")

    def find(self, slides: Keyed, how: Encoding) -> dict[str, FeatureFile]:
        present, paths = self._present(), {slide.facts.path for slide in slides.values()}
        keys = {slide.key for slide in slides.values()}
        for file in present:
            self._refuse_other_kind(file, how.embedder, slides)
            if (slide := slides.get(file.path.stem)) and file.key not in keys:
                _refuse_namesake(file, slide, paths)
        own = {file.key: file for file in present if how.accepts(file)}
        return self._known(keys - own.keys(), how) | own

    def place(self, slides: Keyed, found: dict[str, FeatureFile]) -> dict[str, FeatureFile]:
        targets = {
            name: self.target(name, each.key) for name, each in slides.items() if each.key in found
        }
        placed = {}
        # No copy takes its place before all are made, since two slides may have swapped names.
        with ExitStack() as copies:
            for name, target in targets.items():
                slide, source = slides[name], found[slides[name].key]
                if file := _in_place(target, slide, source):
                    placed[name] = file
                else:
                    copy = shutil.copyfile(source.path, copies.enter_context(replacing(target)))
                    with h5py.File(copy, "r+", locking=False) as opened:
                        name_slide(opened, name, slide.facts.path)
        for name, target in targets.items():
            remember(self.store, slides[name].key, target)
        return {name: placed.get(name) or open_features(path) for name, path in targets.items()}

    def tidy(self, slides: Keyed) -> None:
        """A renamed slide's earlier file would otherwise pass for one more slide."""
        paths, keys = {x.facts.path for x in slides.values()}, {x.key for x in slides.values()}
        for file in self._present(apart_from=slides):
            if file.key in keys and (file.slide.path in paths or not _source_exists(file)):
                file.path.unlink()
        work = self.folder / UNFINISHED_FOLDER
        if not any(work.glob("*.vectors")):
            shutil.rmtree(work, ignore_errors=True)

    def _present(self, apart_from: Collection[str] = ()) -> list[FeatureFile]:
        files = []
        for path in sorted(self.folder.glob("[!.]*.h5")):
            with suppress(InputError):  # A damaged one is made again.
                files += [] if path.stem in apart_from else [open_features(path)]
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


def _refuse_namesake(file: FeatureFile, slide: KeyedSlide, paths: Collection[str]) -> None:
    """Two hospitals may each have a slide `1`. A new scan at the same path is no such case."""
    if file.slide.checksum != slide.facts.checksum and file.slide.path not in paths:
        raise InputError(
            f"{file.path} holds the features of {file.slide.path or 'another slide'}, and "
            f"{slide.facts.path} is another slide of that name. Choose a new folder, or delete "
            "the file to have it replaced."
        )


def _source_exists(file: FeatureFile) -> bool:
    return wsi.slide_file(Path(file.slide.path)).exists()


def _in_place(target: Path, slide: KeyedSlide, source: FeatureFile) -> FeatureFile | None:
    with suppress(InputError):
        file = source if source.path == target else open_features(target)
        wanted = slide.key, slide.facts.path, source.precision
        if (file.key, file.slide.path, file.precision) == wanted:
            return file
    return None
