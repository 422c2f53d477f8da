site_name: hedgerow
site_description: No-regret learners in changing populations, set beside equilibrium and optimum
theme:
  name: readthedocs
  highlightjs: false
strict: true
nav:
  - Home: index.md
  - Tutorials:
      - tutorials/toll.md
      - tutorials/auction-rule.md
      - tutorials/exploit.md
  - Running:
      - scenarios.md
      - stepping.md
      - learners.md
      - measures.md
      - certificates.md
      - sweeps.md
  - Games:
      - roads.md
      - roads-files.md
      - roads-solver.md
      - roads-interventions.md
      - auctions.md
      - oligopoly.md
  - Analysis:
      - solving.md
      - exploit.md
      - dynamics.md
      - inference.md
      - reproduce.md
  - Recipes:
      - recipes.md
      - bringing-games.md
      - extending.md
      - full-game.md
  - Theory:
      - theory/learning.md
      - theory/congestion.md
      - theory/auctions.md
      - theory/leaders.md
  - Reference:
      - reference/scenario.md
      - reference/python.md
      - reference/commands.md
      - performance.md
      - architecture.md
