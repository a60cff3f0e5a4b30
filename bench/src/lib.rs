//! Races coroj against its peers.
