"""Enrolment, agent connections and live metrics."""
