"""Check the settings of GPTNT's player service, recorder and pictures, all of which are built in here.

The values of GPTNT's base file are accepted. Any other is refused if it could change a score, and else gets a note.
"""

from collections.abc import Iterator
from typing import Any

from omegaconf import DictConfig

from gptnt_ray.compat.targets import is_one_of
from gptnt_ray.config.composing import resolved, section, without_targets
from gptnt_ray.config.errors import InputError, unknown
from gptnt_ray.game.observation import GAME_DIMENSIONS, ImageDimensions

WIRING_KEYS = ("observation_handler", "nobf_generator", "experiment_recorder", "redis")
_RESIZER, _PAINTER = "observation_handler.image_resizer", "observation_handler.set_of_marks_painter"
_CLASSES = {
    "": "PlayerService",
    "action_predictor": "ActionPredictor",
    "nobf_generator": "NaughtyOutputBehaviourFeedbackGenerator",
    "observation_handler": "ObservationHandler",
    _RESIZER: "ImageResizer",
    _PAINTER: "SetOfMarksHandler",
    f"{_PAINTER}.annotation_text_params": "AnnotationTextParams",
    f"{_PAINTER}.annotation_background_params": "AnnotationBackgroundParams",
    f"{_PAINTER}.mask_drawing_params": "MaskDrawingParams",
}
_BASE_MARKS = {
    "add_labels": True,
    "add_mask_outline": True,
    "mark_type": "alphabet",
    "annotation_text_params.font": 2,
    "annotation_text_params.font_scale": 0.7,
    "annotation_text_params.thickness": 1,
    "annotation_text_params.space_between_boxes": 2,
    "annotation_background_params.padding": 3,
    "annotation_background_params.alpha": 1,
    "mask_drawing_params.mask_thickness": 1,
    "mask_drawing_params.soft_mask_alpha": 0.1,
    "mask_drawing_params.bw_outside_mask": False,
    "mask_drawing_params.mask_highlight_size": None,
}
_LANCZOS = 1  # Pillow's number for it


def wiring_notes(
    config: DictConfig, source: str, *, image_dimensions: ImageDimensions, location_method: str, is_shipped: bool
) -> list[str]:
    """List the settings that are not used. One that would change what the player sees or is told is an error."""
    for place, name in _CLASSES.items():
        found = section(config, f"player.{place}".rstrip("."), source)
        if found is not None and "_target_" in found and not is_one_of(found["_target_"], [name]):
            field = f"{place}._target_".lstrip(".")
            raise InputError(f"{source}: {field}: {found['_target_']} cannot take the place of the built-in {name}.")
    own = resolved(config, "player.action_predictor.capabilities", source)
    if own is not None and without_targets(own) != without_targets(resolved(config, "player.capabilities", source)):
        raise InputError(f"{source}: action_predictor.capabilities: it must be ${{player.capabilities}}.")
    if not is_shipped:  # ours were not written for the project's resizer, and state their own size
        _check_size(config, image_dimensions, source)
    return [*_picture_notes(config, location_method, source), *_service_notes(config, source)]


def _check_size(config: DictConfig, image_dimensions: ImageDimensions, source: str) -> None:
    if section(config, f"player.{_RESIZER}", source) is None:
        return
    for side in ("width", "height"):
        stated = resolved(config, f"player.{_RESIZER}.target_{side}", source)
        ours = getattr(image_dimensions, side)
        if str(getattr(GAME_DIMENSIONS, side) if stated is None else stated) != str(ours):
            raise InputError(
                f"{source}: {_RESIZER}.target_{side}: it is {stated}, but capabilities.image_dimensions.{side} is "
                f"{ours}, and a player has one picture size here. Set it to "
                f"${{player.capabilities.image_dimensions.{side}}}, or change image_dimensions."
            )


def _picture_notes(config: DictConfig, method: str, source: str) -> Iterator[str]:
    base = {
        "observation_handler.interaction_location_method": method,
        f"{_RESIZER}.resampling_method": _LANCZOS,
        **{f"{_PAINTER}.{key}": value for key, value in _BASE_MARKS.items()},
    }
    sizes = (f"{_RESIZER}.target_width", f"{_RESIZER}.target_height")
    for place in ("observation_handler", "nobf_generator"):
        for field, value in _leaves(without_targets(resolved(config, f"player.{place}", source)), place):
            if field in sizes or (field in base and value in (base[field], str(base[field]))):
                continue
            if value is None and field in ("nobf_generator", "observation_handler", _RESIZER):
                continue
            if field.startswith(_PAINTER) and method != "set-of-marks":
                if value is not None:
                    yield f"{field} is not used: this player is shown no marks."
            elif field in base:
                raise InputError(f"{source}: {field}: only {base[field]!r} is supported, found {value!r}.")
            elif field == _PAINTER:
                raise InputError(f"{source}: {field}: a set-of-marks player is always shown marks.")
            else:
                raise InputError(f"{source}: {field}: {unknown('setting', field, [*base, *sizes])}")


def _service_notes(config: DictConfig, source: str) -> Iterator[str]:
    """Note the settings that are not used. Only keys are read, since the values may need unset variables."""
    if any(not str(key).startswith("_") for key in section(config, "player.redis", source) or ()):
        yield "redis is not used: players and games talk through Ray."
    recorder = section(config, "player.experiment_recorder", source)
    if recorder is not None:
        target = recorder.get("_target_")
        stated = [str(key) for key in recorder if key != "capabilities" and not str(key).startswith("_")]
        if target is not None and not is_one_of(target, ["ExperimentPlayerRecorder"]):
            stated.insert(0, str(target))
        if stated:
            yield f"experiment_recorder ({', '.join(stated)}) is not used. To log to W&B, add track: wandb."


def _leaves(value: Any, place: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, f"{place}.{key}")
    else:
        yield place, value
