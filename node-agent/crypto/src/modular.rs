//! Diffie-Hellman modulo a prime, with exponents as long as the modulus.

use openssl::bn::{BigNum, BigNumContext};

use crate::{Error, Group};

pub struct Modular(BigNum);

impl Modular {
    pub fn of(bits: &str) -> Result<Self, Error> {
        // No standard has primes of these sizes. They are fit for timing, and for nothing else.
        let just_below = |bits, gap| {
            let mut prime = BigNum::new()?;
            prime.set_bit(bits)?;
            prime.sub_word(gap).map(|()| prime)
        };
        Ok(Self(match bits {
            "512" => just_below(512, 38117)?,
            "1024" => BigNum::get_rfc2409_prime_1024()?,
            "2048" => BigNum::get_rfc3526_prime_2048()?,
            "3072" => BigNum::get_rfc3526_prime_3072()?,
            "7680" => just_below(7680, 2963)?,
            "15360" => just_below(15360, 7035)?,
            _ => return Err(Error::UnknownScheme(format!("dh-{bits}"))),
        }))
    }
}

impl Group for Modular {
    fn element_len(&self) -> usize {
        self.0.num_bytes() as usize
    }

    fn secret(&self) -> Result<Vec<u8>, Error> {
        let mut secret = BigNum::new()?;
        self.0.rand_range(&mut secret)?;
        Ok(secret.to_vec())
    }

    fn multiply(&self, element: Option<&[u8]>, secret: &[u8]) -> Result<Vec<u8>, Error> {
        let base = BigNum::from_slice(element.unwrap_or(&[2]))?;
        if base.num_bits() < 2 || &base + &BigNum::from_u32(1)? >= self.0 {
            return Err(Error::NotInGroup);
        }
        let (mut exponent, mut power) = (BigNum::from_slice(secret)?, BigNum::new()?);
        exponent.set_const_time();
        power.mod_exp(&base, &exponent, &self.0, &mut *BigNumContext::new()?)?;
        Ok(power.to_vec_padded(self.0.num_bytes())?)
    }

    fn coordinate<'a>(&self, element: &'a [u8]) -> &'a [u8] {
        element
    }
}
