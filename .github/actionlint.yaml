paths:
  .github/workflows/{plan,reconcile}.yml:
    ignore:
      # GitHub added these to the job context in April 2026, after actionlint 1.7.12.
      - property "workflow_(repository|sha)" is not defined
