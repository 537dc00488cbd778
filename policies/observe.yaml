# Built in. Looks and reports; changes nothing in the cloud and opens no pull request.
# For a first look, and for groups that another tool owns.
apiVersion: poolwarden/v1
kind: Policy
name: observe
onGitChange: report  # a merged change stays pending
onDrift: report      # a change made in the cloud is only shown
