"""Random programs do the same on scratch copies as on the disk, and leave the disk as it was."""

PROGRAM = """
    import os, random, shutil, stat, tempfile
    from contextlib import ExitStack, chdir
    from pathlib import Path
    from otel_replay import _integrations
    from otel_replay._integrations.process.scratch import Scratch
    from otel_replay._replay.scratch_folder import lay_over_the_disk, remove

    def write(mode):
        def change(path, other):
            with open(path, mode) as file:
                return file.write(other), file.name
        return change

    def inside(path, other):
        with chdir(path):
            Path("here").write_text(other)
            return os.getcwd().rpartition("/top")[2], sorted(os.listdir()), os.path.exists("../f")

    STEPS = [
        *map(write, ["w", "a", "x", "r+"]),
        inside,
        os.rename,
        lambda path, other: os.symlink(os.path.abspath(path), other),
        lambda path, other: os.path.isfile(path) and bool(shutil.copy2(path, other)),
        lambda path, _: os.remove(path),
        lambda path, _: os.rmdir(path),
        lambda path, _: os.mkdir(path),
        lambda path, _: os.makedirs(path, exist_ok=True),
        lambda path, _: shutil.rmtree(path),
        lambda path, _: os.chmod(path, 0o750),
        lambda path, _: os.truncate(path, 1),
        lambda path, _: Path(path).touch(),
        lambda path, _: Path(path).read_text(),
        lambda path, _: sorted(os.listdir(os.fsencode(path))),
        lambda path, _: sorted((each.path, each.is_symlink()) for each in os.scandir(path)),
        lambda path, _: os.path.realpath(path).rpartition("/top")[2],
    ]
    NAMES = ["a", "b", "f", "link", "a/f", "a/c", "a/c/f", "b/f", "b/c", "link/f", "link/c"]

    def look():
        found = {}
        for folder, folders, files in os.walk("."):
            for path in (Path(folder, name) for name in folders + files):
                mode = path.lstat().st_mode
                found[path] = mode, stat.S_ISREG(mode) and path.read_text()
        return found

    def play(seed):
        draw, seen = random.Random(seed), []
        for _ in range(25):
            step, paths = draw.randrange(len(STEPS)), draw.sample(NAMES, 2)
            try:
                seen.append((step, paths, STEPS[step](*paths)))
            except OSError:
                seen.append((step, paths, "failed"))
        return [*seen, look()]

    def furnished():
        top = Path(tempfile.mkdtemp(dir="."), "top").absolute()
        (top / "a/c").mkdir(parents=True)
        for name in "f", "a/f", "a/c/f":
            (top / name).write_text(name)
        (top / "link").symlink_to("a")
        return chdir(top)

    _integrations.install(["replay"])
    for seed in range(150):
        with furnished():
            expected = play(seed)
        with furnished():
            before, scratch = look(), Scratch([])
            with ExitStack() as undo:
                lay_over_the_disk(scratch, undo)
                seen = play(seed)
            remove(scratch.folder)
            for mine, real in zip(seen, expected):
                assert mine == real, (seed, mine, real, seen)
            assert look() == before, seed
"""


def test_random_programs_cannot_tell_the_copies_from_the_disk(app):
    done = app.python(PROGRAM)
    assert done.code == 0, done.err
