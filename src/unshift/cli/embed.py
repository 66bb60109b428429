"""`unshift embed`: a folder of images in, a file of features out."""

from pathlib import Path

import click

from unshift.cli.options import OUTPUT_PATH, device_option, echo_json, json_option


@click.command("embed")
@click.argument("images", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--output", "-o", required=True, type=OUTPUT_PATH, help="The .npz file to write.")
@click.option(
    "--backbone",
    metavar="NAME_OR_FOLDER",
    help="A vision model on Hugging Face or in a folder. The default is DINOv2 small.",
)
@click.option("--batch-size", type=click.IntRange(min=1), help="Images at a time: 8 on a CPU, 64 on a GPU.")
@device_option
@json_option
def command(
    images: Path,
    output: Path,
    backbone: str | None,
    batch_size: int | None,
    device: str | None,
    as_json: bool,
) -> None:
    """Turn a folder of images into features, to adapt on many times.

    The names of the folders directly inside IMAGES become the labels.
    """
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
