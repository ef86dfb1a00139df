"""The English vocabulary from which `effects` classifies an operation."""


def _build_word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


WRITE_VERBS = _build_word_set("""
    accept acknowledge activate append approve assign attach cancel create deactivate deallocate
    decline decrement delete demote deregister destroy detach disable disarm disburse discard
    disconnect dismiss downvote enable enqueue enroll erase escalate evict increment insert
    invalidate kill logoff logout modify mute overwrite promote provision prune publish purge
    reactivate reassign reboot redeem redeploy regenerate reimburse reindex reject remit remove
    rename renew reopen reschedule resend reset restart restore revert revoke rollback send shutdown
    signout signup submit subscribe suspend terminate toggle unarchive unassign unban unblock
    undelete unfollow unfreeze uninstall unlike unlink unlock unmute unpause unpin unpublish
    unregister unset unshare unstar unsubscribe unsuspend upsert upvote wipe
""")
"""Words that are practically always verbs, wherever they occur in a name."""

LEADING_VERBS = _build_word_set("""
    abort add apply change clear confirm deploy edit flush grant install invite put register save
    set update upgrade upload write
""")
"""Words that are verbs at the start of a name, and often nouns elsewhere."""

AMBIGUOUS_VERBS = _build_word_set("""
    abandon adjust allocate archive arm authorize ban buy charge checkout claim clone close complete
    copy debit decrease deny deposit dispatch donate downgrade drop empty execute expire finalize
    finish fire freeze fulfill halt import increase join kick launch leave lock merge migrate move
    notify pause pay purchase push recharge refund release reload replace reserve resume retry
    rotate sell settle ship start stop switch sync transfer trigger truncate turn void wire withdraw
""")
"""Words that are verbs at the start of a name, unless a report noun follows: `refund_policy`."""

NOUN_LIKE_VERBS = _build_word_set("""
    backup block book call comment credit email flag follow forward hide issue like link make mark
    open order pin place play post power print reply resolve run scale schedule share sign star text
    vote
""")
"""Words that are verbs only before an article or an action object: `book_flight`."""

ACTION_OBJECTS = _build_word_set("""
    account alarm appointment backup bet bid bill booking card cart cluster comment container
    customer device door flight funds garage gate hotel incident instance invoice job lights machine
    meeting member message money off order payment pipeline post pump purchase refund reservation
    room seat server service subscription table task taxi ticket tweet user valve vm workflow
""")

READ_VERBS = _build_word_set("""
    browse calculate can check count describe display download estimate fetch find get getting give
    has is last latest list lookup preview query read retrieve return search show status validate
    view
""")

REPORT_NOUNS = _build_word_set("""
    activity amount analytics arrivals balance calendar chart codes cost date dates departures
    detail details eligibility fee fees history index info information limit limits log logs market
    methods metrics news notes options overview plan plans policy price prices quote rate rates
    reason reasons report reports result results rules schedule schedules signal signals state
    statistics stats summary time times type types value values window
""")
