# Built in. Git always wins.
apiVersion: poolwarden/v1
kind: Policy
name: enforce
onGitChange: apply  # a merged change is carried out
onDrift: revert     # a change made in the cloud is undone
