"""The model that a command segments with."""

from dataclasses import replace
from pathlib import Path

from napari_cytoseg.cli.setting_options import SettingsOptions
from napari_cytoseg.cli.terminal import listed, showing_progress, warn
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.segmentation.model import Model


def open_model(path: Path) -> Model:
    """A model file's or, given a project, the model that its docks show. That may be open in napari."""
    if not (path.is_dir() or path.suffix == ".json"):
        return Model.load(path)
    from napari_cytoseg.core.cache import StageCache
    from napari_cytoseg.project.labelled import is_project
    from napari_cytoseg.project.project import Project
    from napari_cytoseg.project.type_learning import learn_with_types

    if not is_project(path):
        raise CytosegError(f"{path} is neither a model file nor a project's folder.")
    project = Project.read(path)
    with showing_progress("Learning from the project"):
        learned = learn_with_types(project, StageCache())
    # A model that lacks some of the work would pass for the project's.
    if problems := [*project.take_problems(), *(entry.problem for entry in learned.skipped)]:
        raise CytosegError(problems[0])
    if learned.model is None:
        raise CytosegError(f"The project {path} has no model yet: paint at least two classes in it.")
    if learned.unlike:
        names = listed([Path(entry.record.name) for entry in learned.unlike])
        warn(f"Using the project's commonest kind of image, and leaving out those unlike it: {names}.")
    return learned.model


def load_model(model: Path, settings: SettingsOptions, pixel_size: float | None) -> Model:
    """The model, with those of the user's settings that need no training."""
    trained = open_model(model)
    asked = settings.resolve(trained.settings)
    tuned = trained.with_settings(asked)
    fixed = [name for name, value in asked if value != getattr(tuned.settings, name)]
    if name := next((name for name in fixed if name in settings.values), None):
        raise CytosegError(
            f"The setting {name} was fixed when {model} was trained: train again to change it."
        )
    if fixed:
        warn(f"Keeping the model's own {', '.join(fixed)}, which only training can change.")
    return replace(tuned, pixel_size=pixel_size or tuned.pixel_size)
