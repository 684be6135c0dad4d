"""Finding the files and folders that a spec names."""

import glob
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from invarlab_core.errors import InputError
from invarlab_core.levels import level_value
from invarlab_core.specs.documents import path_text
from invarlab_core.specs.studies import RECORDING_KEYS
from invarlab_core.specs.transforms import FACTORS

Place = tuple[str | int, ...]

_JOB_ID, _UPLOAD_ID = "[0-9a-f]{32}", "[0-9a-f]{64}"
# Named weights, such as IMAGENET1K_V2, have neither a suffix nor a folder.
_WEIGHTS_FILE = r".*[./\\].*"
_NUMBER = re.compile(r"\d+(?:\.\d+)?")


@dataclass(frozen=True)
class Attachment:
    """What the server must be given first, and the place in the spec for its id."""

    place: Place
    noun: Literal["uploads", "collections", "recordings"]
    files: dict[str, Path]
    """By the key that takes each upload's id."""
    options: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Finder:
    document: dict[str, Any]
    folder: Path
    hint: str = ""

    def attachments(self) -> Iterator[Attachment]:
        is_unit_study = self.document.get("kind") == "unit_invariance"
        for key in ["collection"] if is_unit_study else ["collection", "stimuli"]:
            yield from self.imported("collections", self.document.get(key), (key,))
        match self.document:
            case {"stimuli": {"background": {"photograph": str(source)}}} if is_unit_study:
                yield from self._uploaded(source, ("stimuli", "background", "photograph"))
        for key in RECORDING_KEYS:
            given = self.document.get(key)
            by_factor = isinstance(given, dict) and given and given.keys() <= FACTORS.keys()
            for *within, last in (
                [(key, factor) for factor in given or ()] if by_factor else [(key,)]
            ):
                for at, source in enumerate(_listed(given if within else self.document, last)):
                    yield from self.imported("recordings", source, (*within, last, at))
        models = _listed(self.document, "models")
        for at, model in enumerate(models):
            models[at] = model = {"name": model} if isinstance(model, str) else model
            if isinstance(model, dict):
                yield from self.model_files(model, ("models", at))

    def of_stimulus_set(self) -> Iterator[Attachment]:
        yield from self.imported("collections", self.document.get("collection"), ("collection",))
        match self.document:
            case {"recipe": {"background": {"photograph": str(source)}}}:
                yield from self._uploaded(source, ("recipe", "background", "photograph"))

    def model_files(self, model: dict[str, Any], place: Place) -> Iterator[Attachment]:
        if str(model.get("name")).lower().endswith(".onnx"):
            model.setdefault("onnx", model["name"])
        if isinstance(onnx := model.get("onnx"), str):
            model.setdefault("name", Path(onnx).stem)
            yield from self._uploaded(onnx, (*place, "onnx"))
        weights = model.get("weights")
        if isinstance(weights, str) and re.fullmatch(_WEIGHTS_FILE, weights):
            model.setdefault("label", f"{model.get('name')} {weights.removeprefix('./')}"[-255:])
            yield from self._uploaded(weights, (*place, "weights"))
        if model.get("checkpoints"):
            model["checkpoints"] = self._checkpoints(model["checkpoints"], (*place, "checkpoints"))
            for at, each in enumerate(model["checkpoints"]):
                if isinstance(each, dict) and isinstance(each.get("weights"), str):
                    yield from self._uploaded(
                        each["weights"], (*place, "checkpoints", at, "weights")
                    )

    def _checkpoints(self, given: Any, place: Place) -> list[Any]:
        """From {step: path}, or from paths and patterns whose names hold the step."""
        if isinstance(given, dict):
            return [{"at": level_value(at), "weights": path} for at, path in given.items()]
        given = given if isinstance(given, list) else [given]
        if not all(isinstance(each, str) for each in given):
            return list(given)
        paths = [path for each in given for path in self._matching(each)]
        numbers = [list(map(level_value, _NUMBER.findall(path))) for path in paths]
        varying = [each for each in zip(*numbers, strict=False) if len(set(each)) > 1]
        if len(paths) == 1:
            varying = [tuple(each) for each in [numbers[0][-1:]] if each]
        # 500 and 1k are not on one scale.
        if len(varying) != 1 or len({_NUMBER.sub("#", path) for path in paths}) > 1:
            raise InputError(
                f"{path_text(place)}: the step cannot be told from the names "
                f"{', '.join(paths[:3])}; give it, as in {{0: start.pt, 500: later.pt}}"
            )
        return [{"at": at, "weights": path} for at, path in zip(varying[0], paths, strict=True)]

    def _matching(self, pattern: str) -> list[str]:
        found = glob.glob(os.path.expanduser(pattern), root_dir=self.folder)  # noqa: PTH111, PTH207
        return sorted(found) if "*" in pattern and found else [pattern]

    def _uploaded(self, source: str, place: Place) -> Iterator[Attachment]:
        if not re.fullmatch(_UPLOAD_ID, source):
            yield Attachment(place, "uploads", {"upload": self._file(source, place)})

    def imported(
        self, noun: Literal["collections", "recordings"], source: object, place: Place
    ) -> Iterator[Attachment]:
        files, options = {}, {}
        if isinstance(source, str) and not re.fullmatch(f"builtin:.*|{_JOB_ID}", source):
            files["upload"] = self._existing(source, place)
        elif isinstance(source, dict):
            options = dict(source)
            if "path" in options or not options.keys() & {"simulate", "upload", "builtin"}:
                files["upload"] = self._existing(options.pop("path", None), (*place, "path"))
            for key in options.keys() & {"mask", "labels"}:
                if not re.fullmatch(_UPLOAD_ID, str(options[key])):
                    files[key] = self._file(options.pop(key), (*place, key))
        else:
            return
        if path := files.get("upload"):
            if noun == "recordings" and path.is_dir():
                raise InputError(
                    f"{path_text(place or ['path'])}: {path} is a folder; list its files"
                )
            options.setdefault("name", path.resolve().name if path.is_dir() else path.name)
        yield Attachment(place, noun, files, options)

    def _file(self, text: object, place: Place) -> Path:
        if (path := self._existing(text, place)).is_dir():
            raise InputError(f"{path_text(place)}: {path} is a folder, not a file")
        return path

    def _existing(self, text: object, place: Place) -> Path:
        if not isinstance(text, str) or not text:
            raise InputError(f"{path_text(place)}: give a path, as text")
        path = self.folder / (Path.home() / text[2:] if text.startswith("~/") else text)
        if not path.exists():
            raise InputError(f"{path_text(place)}: there is no {path}{self.hint}")
        return path


def _listed(holder: Any, key: str) -> list[Any]:
    if not isinstance(holder.get(key, []), list):
        holder[key] = [holder[key]]
    return holder.get(key) or []
