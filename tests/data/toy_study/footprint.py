"""The study of footprint: how much memory does a proxy hold at its peak?"""

from swiftlab.studies.base.loaded import LoadStudy, TrialValue


class Footprint(LoadStudy):
    figures = {"resident_mb": "Memory at its peak, in MB"}
    clauses = {"resident_mb": "holds {} MB"}

    def check(self, plan):
        super().check(plan)
        if plan.mode == "solo":
            self.refuse(plan, "loads every proxy at once", "Remove 'mode'.")

    def values(self, plan, cell, trial, variant):
        return {"resident_mb": TrialValue(trial.sides[variant].memory_bytes.max() / 2**20, step=0.004)}


STUDY = Footprint()
