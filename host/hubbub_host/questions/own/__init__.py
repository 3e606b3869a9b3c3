"""What a user's own algorithm is judged by, where that is not the mean or the least-squares fit.

A log may come from anyone, so reading one never runs the code in it. A target or a score that is the user's own
function is worked out while their file is loaded, and the log keeps the answers.
"""
