//! Devices, streams, events, graphs and modules.
