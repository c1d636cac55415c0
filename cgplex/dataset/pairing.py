"""Finding each annotation's image."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path, PureWindowsPath

from cgplex.dataset import names
from cgplex.dataset.coco import CocoEntry, coco_entries, is_coco
from cgplex.dataset.drawings import read_json
from cgplex.dataset.geojson import is_geojson
from cgplex.dataset.labelme import is_labelme
from cgplex.dataset.layout import Entry, Layout, is_annotation, sort_files
from cgplex.dataset.options import ReadOptions
from cgplex.dataset.pairs import Annotation, Pair, Pairing
from cgplex.dataset.predicted import Traced, by_results_folder, trace_sources
from cgplex.errors import CgplexError, did_you_mean
from cgplex.messages import counted, some
from cgplex.run_folder import MODEL_FILE

_MAX_HINTS = 20


def pair_folder(folder: Path | None, options: ReadOptions) -> Pairing:
    """Pair a folder's files by Kartezio's table if it has one, and otherwise by name."""
    pairing = _by_table(folder) if folder and not (options.images or options.masks) else None
    pairing = pairing or _by_files(sort_files(folder, options), folder, options)
    return replace(pairing, pairs=tuple(_with_distinct_names(pairing.pairs)))


def _by_table(folder: Path) -> Pairing | None:
    files = {path.name.casefold(): path for path in folder.glob("*")}
    if "dataset.csv" not in files:
        return None
    from cgplex.dataset.kartezio import pair_table

    try:
        return pair_table(files["dataset.csv"])
    except CgplexError:
        # Without META.json, a table of other columns beside the usual folders is clutter.
        if "meta.json" in files or not any(map(names.folder_role, files)):
            raise
        return None


def _by_files(layout: Layout, folder: Path | None, options: ReadOptions) -> Pairing:
    """Results that lie somewhere within a dataset count only if it has no annotations besides."""
    places = {(), *(image.place for image in layout.images)}
    within = {
        root: masks
        for root, masks in by_results_folder(layout.annotations).items()
        if not options.masks and masks[0].place not in places
    }
    if within:
        predicted = {entry for masks in within.values() for entry in masks}
        own = [entry for entry in layout.annotations if entry not in predicted]
        pairing = _by_name(replace(layout, annotations=own), folder, options)
        if pairing.pairs:
            note = f"Left out the results in {some(within, 3)}. To read those, name their folder."
            return replace(pairing, notes=(*pairing.notes, note))
    return _by_name(layout, folder, options)


def _by_name(layout: Layout, folder: Path | None, options: ReadOptions) -> Pairing:
    traced = trace_sources(layout, options)
    pairing = _Matcher(layout, folder, traced).pairing()
    if pairing.pairs:
        return pairing
    # Folders with unusual names, such as brightfield/ and masks/: let the files' names decide.
    images, annotations = (
        [replace(entry, place=()) for entry in entries]
        for entries in (layout.images, layout.annotations)
    )
    return _Matcher(
        replace(layout, images=images, annotations=annotations), folder, traced
    ).pairing()


def _with_distinct_names(pairs: Sequence[Pair]) -> Iterator[Pair]:
    """Spell out the paths of the images of one split that share a stem."""
    groups = defaultdict(list)
    for pair in pairs:
        groups[pair.split, pair.name].append(pair)
    for group in groups.values():
        paths = [Path(str(pair.image)).parts for pair in group]
        shared = min(_shared(*paths), len(paths[0]) - 1)
        for pair, parts in zip(group, paths, strict=True):
            yield replace(pair, name="/".join(parts[shared:])) if len(group) > 1 else pair


class _Matcher:
    """Collects, for each image, the annotations that claim it."""

    def __init__(self, layout: Layout, folder: Path | None, traced: Traced) -> None:
        self.layout, self.folder, self.traced = layout, folder, traced
        self.by_stem = self._index(lambda image: image.stem)
        self.by_loose_stem = self._index(lambda image: names.loose(image.stem))
        self.by_place = self._index(lambda image: image.place)
        self.image_words = {i.words for i in layout.images if i.words and i.role == "image"}
        self.files_in = Counter(e.path.parent for e in (*layout.images, *layout.annotations))
        self.claims: dict[Entry, list[tuple[Entry, Annotation]]] = defaultdict(list)
        self.objects: dict[Entry, list[Entry]] = defaultdict(list)
        self.problems = list(traced.problems)
        self.elsewhere: list[Path] = []
        self.unread = [entry for entry in layout.others if names.is_unread_image(entry.path)]
        self.unread_images = {
            names.loose(entry.stem): entry.path for entry in self.unread if not is_annotation(entry)
        }
        self.strange = [entry.path for entry in self.unread]
        self.strange += [e.path for e in layout.others if e.path.suffix.lower() == ".xml"]

    def _index(self, key: Callable[[Entry], object]) -> dict[object, list[Entry]]:
        index = defaultdict(list)
        for image in self.layout.images:
            index[key(image)].append(image)
        return index

    def pairing(self) -> Pairing:
        images = {origin.image.path for origin in self.traced.sources.values() if origin}
        for entry in self.layout.annotations:
            if entry.path in images:
                continue
            try:
                self._add(entry)
            except CgplexError as error:
                self.problems.append(str(error))
        for image, files in self.objects.items():
            self.claims[image].append((files[0], tuple(entry.path for entry in files)))
        pairs = [pair for image in self.claims if (pair := self._pair(image))]
        self.problems += self._unread_annotations()
        if not pairs and not (self.traced.problems or (self.problems and self.layout.images)):
            self.problems.insert(0, self._nothing_found())
        notes = tuple(self._notes(pairs))
        return Pairing(tuple(pairs), tuple(self.problems), notes, self.traced.options)

    def _unread_annotations(self) -> Iterator[str]:
        """Those without which an image would be left out."""
        for entry in filter(is_annotation, self.unread):
            stems = [entry.stem, names.without_mask_word(entry.stem)]
            images = [i for i in next(iter(self._named(stems)), []) if self._fits(i, entry)]
            if (images and not any(image in self.claims for image in images)) or (
                not self._named(stems) and self._unread_image(stems)
            ):
                yield (
                    f"{entry.path}: is in no format that cgplex reads. Export the annotation as a "
                    "PNG or TIFF mask, or remove it."
                )

    def _unread_image(self, stems: Sequence[str]) -> Path | None:
        return next(filter(None, (self.unread_images.get(names.loose(s)) for s in stems)), None)

    def _add(self, entry: Entry) -> None:
        if entry.path in self.traced.sources:
            if source := self.traced.sources[entry.path]:
                self.claims[source.image].append((entry, entry.path))
            return None
        stems = [entry.stem, names.without_mask_word(entry.stem)]
        if entry.path.name == MODEL_FILE and not self._named(stems):
            return None
        if entry.path.suffix.lower() == ".json":
            document = read_json(entry.path)
            if is_coco(document):
                return self._add_coco(entry, coco_entries(entry.path, document))
            if is_labelme(document):
                stems.append(names.stem(Path(PureWindowsPath(str(document.get("imagePath"))).name)))
            elif not is_geojson(document) and not (entry.role == "mask" and self._named(stems)):
                if self._named(stems):
                    self.strange.append(entry.path)
                return None
        self._add_file(entry, stems)
        return None

    def _add_file(self, entry: Entry, stems: list[str]) -> None:
        near = self.by_place.get(entry.place, [])
        # A bare RoiSet.zip or mask.png belongs to the only image there is.
        groups = (*self._named(stems), near if len(near) == 1 and not stems[1] else [])
        fitting = ([image for image in images if self._fits(image, entry)] for images in groups)
        namesakes, owner = next(filter(None, fitting), []), self._owner_of_object(entry)
        if owner and (
            not namesakes
            or self.files_in[entry.path.parent] > self.files_in[namesakes[0].path.parent]
        ):
            self.objects[owner].append(entry)
        elif namesakes:
            self._claim(entry, entry.path, namesakes)
        elif self._belongs_to_another_set(entry, stems):
            self.elsewhere.append(entry.path.parent)
        else:
            self._orphan(entry.path, stems[1])

    def _fits(self, image: Entry, entry: Entry) -> bool:
        """Whether the two lie in folders that go together, as plate2_images and plate2_masks."""
        is_twin = image.words == entry.words or entry.words not in self.image_words
        return image.place == entry.place and is_twin and _same_split(image, entry)

    def _named(self, stems: list[str]) -> list[list[Entry]]:
        """The images that go by one of these names, the closest spelling first."""
        found = [self.by_stem.get(stem) for stem in stems]
        found += [self.by_loose_stem.get(names.loose(stem)) for stem in stems]
        return [images for images in found if images]

    def _add_coco(self, entry: Entry, listed: list[CocoEntry]) -> None:
        entry = replace(entry, split=entry.split or names.split_named(entry.stem))
        for item in listed:
            written = Path(*PureWindowsPath(item.file_name).parts)
            namesakes = next(iter(self._named([names.stem(written)])), [])
            images = [image for image in namesakes if _same_split(image, entry)]
            images = _best(
                images, lambda i, to=written: _shared(i.path.parts[::-1], to.parts[::-1])
            )
            images = _best(images, lambda i: i.split == entry.split)
            images = _best(images, lambda i: _shared(i.path.parts, entry.path.parts))
            if images:
                self._claim(entry, item, images)
            else:
                self._orphan(item, names.stem(written))

    def _claim(self, entry: Entry, annotation: Annotation, images: list[Entry]) -> None:
        images = _best(images, lambda image: (image.words == entry.words, image.role == "image"))
        if len(images) > 1:
            self.problems.append(
                f"{annotation}: could annotate {some(image.path for image in images)}. "
                "Keep one of them, or name the folder with `images`."
            )
        else:
            self.claims[images[0]].append((entry, annotation))

    def _owner_of_object(self, entry: Entry) -> Entry | None:
        """The image of masks/NAME/*, or of NAME/masks/* beside NAME/images/NAME.png."""
        folder, home = entry.path.parent, entry.path.absolute().parent.parent
        name = names.plain(folder.name)
        owners = [
            image
            for image in self.by_stem.get(name)
            or self.by_stem.get(names.without_mask_word(name), [])
            if image.path.parent != folder
            and image.place in (entry.place, entry.place[:-1])
            and _same_split(image, entry)
        ]
        if not owners and names.folder_role(name) == "mask":
            owners = [
                image
                for image in self.by_stem.get(names.plain(home.name), [])
                if home in image.path.absolute().parents[:2]
                and self.files_in[image.path.parent] == 1
            ]
        return owners[0] if len(owners) == 1 else None

    def _belongs_to_another_set(self, entry: Entry, stems: list[str]) -> bool:
        """Such as predictions/masks/a.png, or a second annotator's masks."""
        return bool(entry.place and entry.place not in self.by_place and self._named(stems))

    def _orphan(self, annotation: Annotation, stem: str) -> None:
        if unread := self._unread_image([stem]):
            self.problems.append(
                f"{unread}: is in no format that cgplex reads, and {annotation} annotates it. "
                "Export the image as TIFF or PNG, or remove the annotation."
            )
            return
        hint = ""
        if namesakes := self._named([stem]):
            hint = f" {namesakes[0][0].path} has its name, but lies in another folder or split."
        elif len(self.problems) < _MAX_HINTS:
            hint = did_you_mean(stem, map(str, self.by_stem))
        self.problems.append(
            f"{annotation}: has no image.{hint} Give the two one name, or remove the annotation."
        )

    def _pair(self, image: Entry) -> Pair | None:
        (entry, annotation), *others = self.claims[image]
        if others:
            self.problems.append(
                f"{image.path}: has several annotations: "
                f"{some(entry.path for entry, _ in self.claims[image])}. "
                "Keep one, or choose with `masks`."
            )
            return None
        source = self.traced.sources.get(entry.path)
        name = source.name if source else image.stem
        return Pair(name, image.split or entry.split or "train", image.path, annotation)

    def _notes(self, pairs: list[Pair]) -> Iterator[str]:
        yield from self.traced.notes
        yield from names.run_notes(self.layout.in_runs)
        if lone := [image.path for image in self.layout.images if image not in self.claims]:
            count = counted(len(lone), "image")
            inside = (p for p in lone if self.folder and p.is_relative_to(self.folder))
            short = {path: path.relative_to(self.folder or "") for path in inside}
            listed = some((short.get(path, path) for path in lone), 20)
            yield f"Left out {count} with no annotation: {listed}."
        if self.elsewhere:
            yield f"Left out a further set of masks in {some(Counter(self.elsewhere))}."
        if pairs and (unreadable := self._unreadable()):
            yield unreadable

    def _unreadable(self) -> str:
        listed = some(self.strange, 20)
        return f"These files are in no format that cgplex reads: {listed}." if listed else ""

    def _nothing_found(self) -> str:
        count = len(self.layout.images)
        found = f"{counted(count, 'image')}, but no annotations" if count else "no images"
        where = self.folder or "`images`"
        notes = self._unreadable(), *names.run_notes(self.layout.in_runs)
        return (
            f"{where}: holds {found}. Put them in images/ and masks/ under the same names, "
            f"or name the two folders with `images` and `masks`. {' '.join(filter(None, notes))}"
        ).rstrip()


def _same_split(image: Entry, annotation: Entry) -> bool:
    return image.split == annotation.split or None in (image.split, annotation.split)


def _shared(*paths: Sequence[str]) -> int:
    """How many leading parts the paths have in common."""
    return len(list(takewhile(lambda parts: len(set(parts)) == 1, zip(*paths, strict=False))))


def _best(images: list[Entry], merit: Callable[..., int | tuple[bool, ...]]) -> list[Entry]:
    best = max(map(merit, images), default=None)
    return [image for image in images if merit(image) == best]
