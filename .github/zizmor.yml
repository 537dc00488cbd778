rules:
  self-repository:
    # `$/` would replace their checkout of the action, but actionlint 1.7.12 rejects it, and it is
    # documented for actions in a subfolder, not for one at the top.
    ignore: [plan.yml, reconcile.yml]
