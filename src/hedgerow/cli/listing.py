from hedgerow.cli.options import Json, present


def listing(*, as_json: Json = False) -> None:
    """List the learners, games, measures and bundled examples."""
    from hedgerow.verbs.catalog import Catalog

    present(Catalog(), as_json)
