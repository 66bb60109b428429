"""`unshift embed`: a folder of images or a table with sentences in, a file of features out."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from unshift.cli.options import OUTPUT_PATH, device_option, echo_json, json_option, table_options
from unshift.cli.summary import note_lines


@click.command("embed")
@click.argument("data")
@click.option(
    "--output",
    "-o",
    required=True,
    type=OUTPUT_PATH,
    help="The .npz file to write or, for sentences, a table.",
)
@click.option("--text", multiple=True, metavar="COLUMN", help="A column of sentences. May be repeated.")
@click.option(
    "--backbone",
    metavar="NAME_OR_FOLDER",
    help="A model on Hugging Face or in a folder. The default is DINOv2 small, or all-MiniLM-L6-v2 for text.",
)
@click.option(
    "--batch-size",
    type=click.IntRange(min=1),
    help="Images or texts at a time. The default suits the device.",
)
@table_options
@device_option
@json_option
def command(
    data: str, output: Path, text: tuple[str, ...], batch_size: int | None, as_json: bool, **reading: Any
) -> None:
    """Turn images or sentences into features, to adapt on many times.

    DATA is a folder of images, whose own folders' names become the labels, or a table with --text.
    """
    from unshift.io import ReadOptions
    from unshift.io.readers import is_image_folder, locate

    try:
        path = locate(data)[0]
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="DATA") from error
    if is_image_folder(path):
        if text:
            raise ValueError(f"--text names a column of a table, but {data} is a folder.")
        _embed_images(path, output, reading["backbone"], batch_size, reading["device"], as_json)
        return
    from unshift.workflow.embed import embed_table

    found = embed_table(data, text, output, ReadOptions(**reading, verbose=True), batch_size)
    is_output_taken = output == Path("-")
    if as_json:
        echo_json({"output": output} | asdict(found), err=is_output_taken)
        return
    wrote = f"Wrote {output}: {found.rows:,} rows, {found.features:,} features each, from {found.backbone}."
    click.echo("\n".join([wrote, *note_lines(list(found.notes))]), err=is_output_taken)


def _embed_images(
    images: Path,
    output: Path,
    backbone: str | None,
    batch_size: int | None,
    device: str | None,
    as_json: bool,
) -> None:
    from unshift.io.atomic import check_outputs
    from unshift.io.images import DEFAULT_BACKBONE, embed_images

    if output.suffix.lower() != ".npz":
        raise ValueError(
            f"Cannot write {output}: features are saved as an NPZ file, so end the name in .npz."
        )
    check_outputs([output], [images])
    features = embed_images(
        images, backbone or DEFAULT_BACKBONE, batch_size=batch_size, device=device, verbose=True
    )
    features.save(output)

    for name, reason in features.unreadable.items():
        click.echo(f"Warning: could not read {name}: {reason}", err=True)
    n_images, n_features = features.X.shape
    classes = sorted(set(features.y.tolist()) - {""})
    if as_json:
        echo_json(
            {
                "output": output,
                "backbone": features.backbone,
                "revision": features.revision,
                "images": n_images,
                "features": n_features,
                "classes": classes,
                "unreadable": features.unreadable,
                "ignored": features.ignored,
            }
        )
        return
    click.echo(
        f"Wrote {output}: {n_images:,} images, {n_features:,} features each, from {features.backbone}."
    )
    click.echo(f"Classes: {len(classes):,}. Unreadable images: {len(features.unreadable):,}.")
    if features.ignored:
        click.echo(f"Files that are not images: {len(features.ignored):,}, such as {features.ignored[0]}.")
