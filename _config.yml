title: Goal-oriented inference of environment
author: The goei contributors
copyright: "2027"
bibtex_bibfiles: [book/references.bib]

execute:
  # A cache would keep old results after the package changes.
  execute_notebooks: force
  timeout: 900

parse:
  myst_enable_extensions: [amsmath, colon_fence, dollarmath]

sphinx:
  extra_extensions: [sphinx-mathjax-offline]
  local_extensions: {book_extension: scripts}
  recursive_update: true
  config:
    include_patterns: ["book/**"]
    html_static_path: [book/_static]
    html_css_files: [book.css]
    html_context: {default_mode: auto}
    html_theme_options:
      navbar_persistent: []
    bibtex_reference_style: author_year
    myst_heading_anchors: 4
    # A failure is a warning, which fails `make book`. Raised in a parallel process, it would lose its traceback.
    nb_execution_show_tb: true
    nb_render_markdown_format: myst
