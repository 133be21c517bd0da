from .choose import coherence_by as coherence_by
