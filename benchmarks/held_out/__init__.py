"""A held-out, model-labelled corpus of made-up documents, written without sight of the detectors.

    apt-get install fonts-noto-cjk fonts-wqy-microhei
    pip install -r benchmarks/held_out/requirements.txt
    python -m benchmarks.held_out.generate DIRECTORY
    python -m benchmarks.held_out.score DIRECTORY

The unit is one kind in one file, or on one host. A finding is a false alarm in any file whose label neither
expects nor allows its kind. A label allows a kind that the definitions leave open, such as `secret` in a
roster of passwords, or `other_tampering` on a host with an injected resource. Roster recall is broken down by
the planted category; the finding's own `categories` are not compared. OCR is scored by the finding's `count`,
capped at the number of planted values; pictures count towards no other figure. Accounts that an institution
publishes for payments, and Chinese bank cards given as a payee's account, are ambiguous and do not occur.

A template yields several files, so files are not independent samples. Once a rule is changed for a template,
or for a row of `--details`, the corpus is no longer held out.
"""
