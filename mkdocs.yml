# `make docs` builds the site. docs/hooks.py gives each page its path in the repository.
site_name: duelrank
site_dir: build/site
strict: true
use_directory_urls: false # so that it also opens from the disk
exclude_docs: |
  hooks.py
  __pycache__/
hooks: [docs/hooks.py]
watch: [README.md]
extra_css: [docs/site.css]

theme:
  name: readthedocs
  highlightjs: false # it would come from another host
  navigation_depth: 3

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences
  - toc:
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } } # as on GitHub

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            show_labels: false
            separate_signature: true
            line_length: 100
            members_order: source
            filters: ["!^_"]
            merge_init_into_class: false
            docstring_section_style: list
            docstring_options: { returns_named_value: false, returns_multiple_items: false, warn_missing_types: false }

nav:
  - Home: README.md
  - Start here:
      - docs/tutorial.md
      - docs/glossary.md
  - Ranking:
      - docs/algorithms.md
      - docs/bayes.md
      - docs/real-judges.md
      - docs/models.md
      - docs/advise.md
  - Experiments:
      - docs/simulator.md
      - docs/real-answers.md
      - docs/compare.md
      - docs/calibration.md
      - docs/sweeps.md
      - docs/plugins.md
  - Findings:
      - docs/frontier.md
      - docs/studies.md
      - docs/study-warmup.md
      - docs/study-reciprocity.md
      - docs/study-pac-m.md
      - docs/study-frontier.md
      - docs/study-paper.md
      - docs/validation.md
  - Reference:
      - docs/reference.md
      - docs/files.md
      - docs/speed.md
      - docs/architecture.md
      - recordings/README.md
      - CHANGELOG.md
