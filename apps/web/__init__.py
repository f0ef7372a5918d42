"""The Streamlit app: the reading room, the coordinator's pages and their routes."""
