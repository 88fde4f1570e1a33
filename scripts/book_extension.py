"""A Sphinx extension that reads, in plain Markdown that Jupyter can show, what directives would say."""

import os
import re
from html import escape
from multiprocessing import Semaphore
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from chapters import turn
from docutils import nodes
from joblib import cpu_count
from sphinx import addnodes
from sphinx.transforms import SphinxTransform
from sphinx.util.parallel import parallel_available

import goei
from goei.teaching.folds import TITLES

PAPER = "https://arxiv.org/abs/2305.04432"
EQUATION = "Eq. ", "Eq.", "Eq ", "Eq", "Equation "
SOURCE = (
    "CITATION.cff",
    "LICENSE",
    "Makefile",
    "*.md",
    "*.toml",
    "*.txt",
    "*.yml",
    "benchmarks",
    "book",
    "scripts",
    "src",
    "tests",
)


def repository():
    """Return the repository's address if the build's environment gives one, as GitHub's and GitLab's do."""
    if "GITHUB_REPOSITORY" in os.environ and "GITHUB_SERVER_URL" in os.environ:
        return f"{os.environ['GITHUB_SERVER_URL']}/{os.environ['GITHUB_REPOSITORY']}"
    return os.environ.get("CI_PROJECT_URL")


def slug(heading):
    """Return the anchor that Jupyter gives a heading, so that one link serves in both places."""
    return heading.replace(" ", "-")


def findable(names, anchor):
    """Return a node that makes an anchor the first result of a search for any of some names."""
    return addnodes.index(entries=[("single", name, anchor, "main", None) for name in names])


class Equations(SphinxTransform):
    """Make each label such as "(Eq. 25)" a target for links to `#cell-id=eq-25`, and for the search."""

    default_priority = 200  # Before links are resolved and the index is collected.

    def apply(self):
        for raw in list(self.document.findall(nodes.raw)):
            if not raw.astext().startswith('<span class="eq"'):
                continue
            label = raw.parent
            label["classes"].append("equation-label")
            text = re.sub("<.*?>", "", label.astext())
            shown = nodes.inline(classes=["eq"])
            label[:] = [shown]
            for part in re.split(r"(Eq\. \d+)", text):
                if not part.startswith("Eq. "):
                    shown.append(nodes.Text(part))
                    continue
                number = part.removeprefix("Eq. ")
                anchor = f"eq-{number}"
                # The search quotes the text at an anchor, and fails if there is none.
                shown.append(nodes.inline(text=part, ids=[anchor]))
                self.document.myst_slugs[f"cell-id={anchor}"] = (label.line, anchor, part)
                label.append(findable([f"{word}{number}" for word in EQUATION], anchor))


class Entries(SphinxTransform):
    """Let the search find an entry of the Reference by its full name, such as `goei.sweep`."""

    default_priority = 200

    def apply(self):
        if self.env.docname != "book/reference":
            return
        for heading in list(self.document.findall(nodes.rubric)):  # As a heading in a cell's output is.
            name, code = heading.astext(), heading.next_node(descend=False, siblings=True)
            names = [f"goei.{name}"] if name in goei.__all__ else []
            if code and (called := re.match(rf"goei\.[\w.]+\.{re.escape(name)}\b", code.astext())):
                names.append(called[0])
            if names:
                heading.parent.append(findable(names, heading["ids"][0]))


class Headings(SphinxTransform):
    """Let a link name a heading as Jupyter does."""

    default_priority = 200

    def apply(self):
        for target in list(self.document.myst_slugs.values()):
            self.document.myst_slugs[slug(target[2])] = target


class Captions(SphinxTransform):
    """Set a paragraph that opens with a bold "Figure" as a caption."""

    default_priority = 200

    def apply(self):
        for bold in self.document.findall(nodes.strong):
            if bold.astext().startswith("Figure") and bold.parent.astext().startswith(bold.astext()):
                bold.parent["classes"].append("caption-of-figure")


class Folds(SphinxTransform):
    """Take away the fold that Jupyter needs around an output, where the site folds the whole cell."""

    default_priority = 200

    def apply(self):
        for raw in list(self.document.findall(nodes.raw)):
            if raw.astext().strip() in {f"<details><summary>{title}</summary>" for title in TITLES.values()}:
                closing = [node for node in raw.parent.children if node.astext().strip() == "</details>"]
                raw.parent.remove(closing[-1])
                raw.parent.remove(raw)


def add_links(app, page, template, context, doctree):
    """Put under each page's title the ways to run it, to its source, and to the paper."""
    if doctree is None:
        return
    name = Path(app.env.doc2path(page)).name
    notebook = name.endswith(".ipynb")
    links = {
        "Run this chapter" if notebook else "Run the book": "reference.html#running-the-book",
        "Download the notebook" if notebook else "Download this page": f"../_sources/book/{name}",
        "Source code": repository() or "../goei.zip",
        "The paper": PAPER,
    }
    row = " · ".join(f'<a href="{escape(address)}">{text}</a>' for text, address in links.items())
    context["body"] = context["body"].replace("</h1>", f'</h1><p class="page-links">{row}</p>', 1)


def drop_thebe(app, page, template, context, doctree):
    """Leave out Jupyter Book's scripts for remote kernels, which we never use and it declares twice."""
    scripts = context["script_files"]
    scripts[:] = [own for own in scripts if "thebe" not in f"{own.filename} {own.attributes.get('body')}"]


def pack_source(app, error):
    """Let a site that knows of no repository carry the source itself."""
    if error or repository():
        return
    root = Path(app.srcdir)
    with ZipFile(Path(app.outdir) / "goei.zip", "w", ZIP_DEFLATED, strict_timestamps=False) as archive:
        for top in (top for pattern in SOURCE for top in root.glob(pattern)):
            for path in (file.relative_to(root) for file in [top, *top.rglob("*")] if file.is_file()):
                if not any(part.startswith((".", "__pycache__")) for part in path.parts):
                    archive.write(root / path, "goei" / path)


def run_side_by_side(app):
    """Read, and so run, a chapter on each of a few cores. Jupyter Book has no option for it."""
    cores = cpu_count()
    if cores == 1 or not parallel_available:
        return
    # Sphinx would deal the pages out in fixed batches. So give each a process, which waits for a free core.
    app.parallel, free = len(list(Path(app.srcdir, "book").iterdir())), Semaphore(min(cores, 4))
    app.connect("source-read", lambda *_: free.acquire())
    app.connect("doctree-read", lambda *_: free.release())
    app.connect("env-updated", lambda *_: setattr(app, "parallel", min(cores, 4)))
    # A sweep's workers would each import and compile for themselves, which pays only if cores are to spare.
    os.environ["LOKY_MAX_CPU_COUNT"] = str(cores // 2)
    # Those for numbering, MathJax and LaTeX do not say if they mind, and Sphinx would then use one process.
    for extension in app.extensions.values():
        if extension.parallel_read_safe is None:
            extension.parallel_read_safe = True


def setup(app):
    app.connect("builder-inited", run_side_by_side)
    app.connect("env-before-read-docs", lambda app, env, pages: pages.sort(key=turn))
    app.connect("html-page-context", add_links)
    app.connect("html-page-context", drop_thebe)
    app.connect("build-finished", pack_source)
    app.add_transform(Equations)
    app.add_transform(Entries)
    app.add_transform(Headings)
    app.add_transform(Captions)
    app.add_transform(Folds)
    return {"parallel_read_safe": True}
