//! Diffie-Hellman and MQV on an elliptic curve, by OpenSSL's curve names.

use openssl::asn1::Asn1Object;
use openssl::bn::{BigNum, BigNumContext};
use openssl::ec::{EcGroup, EcPoint, PointConversionForm};

use crate::{Error, Group};

/// How a point is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// One byte, x and y, as in SEC 1.
    Tagged,
    /// x and y.
    Bare,
    /// One byte and x.
    Compressed,
    /// Either point with this x gives the same x when it is multiplied.
    OnlyX,
}

pub struct Curve {
    group: EcGroup,
    order: BigNum,
    width: usize,
    form: Form,
}

impl Curve {
    pub fn by_name(name: &str, form: Form) -> Result<Self, Error> {
        let object = Asn1Object::from_str(name).map_err(|_| Error::UnknownScheme(name.into()))?;
        let (group, mut order) = (EcGroup::from_curve_name(object.nid())?, BigNum::new()?);
        group.order(&mut order, &mut *BigNumContext::new()?)?;
        Ok(Self { width: group.degree().div_ceil(8) as usize, group, order, form })
    }

    fn read(&self, element: &[u8], context: &mut BigNumContext) -> Result<EcPoint, Error> {
        let tag: &[u8] = match self.form {
            _ if element.len() != self.element_len() => return Err(Error::NotInGroup),
            Form::Bare => &[4],
            Form::OnlyX => &[2],
            Form::Tagged | Form::Compressed => &[],
        };
        // OpenSSL refuses a point that is not on the curve.
        EcPoint::from_bytes(&self.group, &[tag, element].concat(), context)
            .map_err(|_| Error::NotInGroup)
    }

    fn write(&self, point: &EcPoint, context: &mut BigNumContext) -> Result<Vec<u8>, Error> {
        if point.is_infinity(&self.group) {
            return Err(Error::NotInGroup);
        }
        let form = match self.form {
            Form::Tagged | Form::Bare => PointConversionForm::UNCOMPRESSED,
            Form::Compressed | Form::OnlyX => PointConversionForm::COMPRESSED,
        };
        let bytes = point.to_bytes(&self.group, form, context)?;
        Ok(bytes[bytes.len() - self.element_len()..].to_vec())
    }

    /// The lower half of a point's x, with the next bit set.
    fn half(&self, element: &[u8]) -> Result<BigNum, Error> {
        let (mut half, bits) =
            (BigNum::from_slice(self.coordinate(element))?, self.order.num_bits());
        let bits = (bits + 1) / 2;
        if half.num_bits() > bits {
            half.mask_bits(bits)?;
        }
        half.set_bit(bits)?;
        Ok(half)
    }

    /// MQV's shared point. Each pair is static, then ephemeral; `sent` is the own ephemeral point.
    pub fn mqv(
        &self,
        secrets: [&[u8]; 2],
        sent: &[u8],
        theirs: [&[u8]; 2],
    ) -> Result<Vec<u8>, Error> {
        let context = &mut BigNumContext::new()?;
        let (lasting, fresh) = (self.read(theirs[0], context)?, self.read(theirs[1], context)?);
        let sum = &(&self.half(sent)? * &BigNum::from_slice(secrets[0])?)
            + &BigNum::from_slice(secrets[1])?;
        let implicit = &sum % &self.order;
        let weighted = &(&implicit * &self.half(theirs[1])?) % &self.order;
        let new = || EcPoint::new(&self.group);
        let (mut first, mut second, mut shared) = (new()?, new()?, new()?);
        first.mul2(&self.group, &fresh, &implicit, context)?;
        second.mul2(&self.group, &lasting, &weighted, context)?;
        shared.add(&self.group, &first, &second, context)?;
        self.write(&shared, context)
    }
}

impl Group for Curve {
    fn element_len(&self) -> usize {
        match self.form {
            Form::Tagged => 1 + 2 * self.width,
            Form::Bare => 2 * self.width,
            Form::Compressed => 1 + self.width,
            Form::OnlyX => self.width,
        }
    }

    fn secret(&self) -> Result<Vec<u8>, Error> {
        let mut secret = BigNum::new()?;
        self.order.rand_range(&mut secret)?;
        Ok(secret.to_vec())
    }

    fn multiply(&self, element: Option<&[u8]>, secret: &[u8]) -> Result<Vec<u8>, Error> {
        let (context, mut product) = (&mut BigNumContext::new()?, EcPoint::new(&self.group)?);
        let secret = &BigNum::from_slice(secret)? % &self.order;
        match element.map(|element| self.read(element, context)).transpose()? {
            Some(point) => product.mul2(&self.group, &point, &secret, context)?,
            None => product.mul_generator2(&self.group, &secret, context)?,
        }
        self.write(&product, context)
    }

    fn coordinate<'a>(&self, element: &'a [u8]) -> &'a [u8] {
        let tagged = matches!(self.form, Form::Tagged | Form::Compressed);
        &element[usize::from(tagged)..][..self.width]
    }
}
