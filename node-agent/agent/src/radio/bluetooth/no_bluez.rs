//! Android has no BlueZ. These types have no values, so nothing but `connect` can be called.

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use crate::sys::cancel::Service;
use crate::wire::Mac;

pub enum Bluez {}

#[derive(Debug, Serialize, Deserialize)]
pub enum AdapterState {}

impl Bluez {
    pub fn connect() -> Result<Self> {
        bail!("Android gives a process no Bluetooth")
    }

    pub fn adapters(&self) -> Result<Vec<(String, Mac)>> {
        match *self {}
    }

    pub fn describe(&self, _: &str) -> String {
        match *self {}
    }

    pub fn path_of(&self, _: Mac) -> Result<String> {
        match *self {}
    }

    pub fn find(&self, _: Mac, _: impl Iterator<Item = Mac>) -> Result<AdapterState> {
        match *self {}
    }

    pub fn switch_on(&self, _: &str, _: Option<&str>) -> Result<()> {
        match *self {}
    }

    pub fn expect(&self, _: &[(String, Mac)]) -> Result<Service<()>> {
        match *self {}
    }

    pub fn trust(&self, _: &str, _: Mac) {
        match *self {}
    }

    pub fn is_linked(&self, _: &str, _: Mac) -> bool {
        match *self {}
    }

    pub fn dial(&self, _: &str, _: Mac) -> Result<String> {
        match *self {}
    }
}

impl AdapterState {
    pub(super) fn restore(&self) -> Result<()> {
        match *self {}
    }
}
