# Built in, and the default. Git changes the cloud; the cloud changes Git only through review.
apiVersion: poolwarden/v1
kind: Policy
name: review
onGitChange: apply  # a merged change is carried out
onDrift: propose    # a change made in the cloud becomes a pull request
