"""Pictures and the report. Drawing only: no model runs here."""
