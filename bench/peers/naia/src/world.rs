//! The storage that naia leaves to the game: a table of entities, each with a short list of components.

use naia_shared::{
    ComponentFieldUpdate, ComponentKind, ComponentKinds, ComponentUpdate, EntityAndGlobalEntityConverter,
    GlobalWorldManagerType, LocalEntityAndGlobalEntityConverter, ReplicaDynMutWrapper, ReplicaDynRefWrapper,
    ReplicaMutTrait, ReplicaMutWrapper, ReplicaRefTrait, ReplicaRefWrapper, Replicate, ReplicatedComponent, SerdeErr,
    WorldMutType, WorldRefType,
};

/// A place in the table, never used again.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Entity(pub u32);

type Components = Vec<(ComponentKind, Box<dyn Replicate>)>;

#[derive(Default)]
pub struct World {
    entities: Vec<Option<Components>>,
}

impl World {
    pub fn live(&self) -> impl Iterator<Item = Entity> {
        (0..).zip(&self.entities).filter_map(|(place, entity)| entity.as_ref().map(|_| Entity(place)))
    }

    pub fn get<R: Replicate>(&self, entity: Entity) -> Option<&R> {
        self.find(entity, ComponentKind::of::<R>())?.to_any().downcast_ref()
    }

    pub fn get_mut<R: Replicate>(&mut self, entity: Entity) -> Option<&mut R> {
        self.find_mut(entity, ComponentKind::of::<R>())?.to_any_mut().downcast_mut()
    }

    fn components(&mut self, entity: Entity) -> Option<&mut Components> {
        self.entities[entity.0 as usize].as_mut()
    }

    fn find(&self, entity: Entity, wanted: ComponentKind) -> Option<&dyn Replicate> {
        let components = self.entities[entity.0 as usize].as_ref()?;
        components.iter().find(|(kind, _)| *kind == wanted).map(|(_, component)| &**component)
    }

    fn find_mut(&mut self, entity: Entity, wanted: ComponentKind) -> Option<&mut dyn Replicate> {
        self.components(entity)?.iter_mut().find(|(kind, _)| *kind == wanted).map(|(_, component)| &mut **component)
    }
}

struct Borrowed<T>(T);

impl<R: Replicate> ReplicaRefTrait<R> for Borrowed<&R> {
    fn to_ref(&self) -> &R {
        self.0
    }
}

impl<R: Replicate> ReplicaRefTrait<R> for Borrowed<&mut R> {
    fn to_ref(&self) -> &R {
        self.0
    }
}

impl<R: Replicate> ReplicaMutTrait<R> for Borrowed<&mut R> {
    fn to_mut(&mut self) -> &mut R {
        self.0
    }
}

impl WorldRefType<Entity> for &mut World {
    fn has_entity(&self, entity: &Entity) -> bool {
        self.entities[entity.0 as usize].is_some()
    }

    fn entities(&self) -> Vec<Entity> {
        self.live().collect()
    }

    fn has_component<R: ReplicatedComponent>(&self, entity: &Entity) -> bool {
        self.get::<R>(*entity).is_some()
    }

    fn has_component_of_kind(&self, entity: &Entity, kind: &ComponentKind) -> bool {
        self.find(*entity, *kind).is_some()
    }

    fn component<R: ReplicatedComponent>(&self, entity: &Entity) -> Option<ReplicaRefWrapper<'_, R>> {
        Some(ReplicaRefWrapper::new(Borrowed(self.get::<R>(*entity)?)))
    }

    fn component_of_kind(&self, entity: &Entity, kind: &ComponentKind) -> Option<ReplicaDynRefWrapper<'_>> {
        Some(ReplicaDynRefWrapper::new(self.find(*entity, *kind)?.dyn_ref()))
    }
}

/// The methods that naia calls only for prediction and for entities that clients own, which no workload has.
macro_rules! unused {
    ($($method:ident($($argument:ty),*) $(-> $output:ty)?;)*) => {$(
        fn $method(&mut self, $(_: $argument),*) $(-> $output)? {
            unreachable!("the server owns every entity")
        }
    )*};
}

type Converter<'a> = &'a dyn EntityAndGlobalEntityConverter<Entity>;

impl WorldMutType<Entity> for &mut World {
    fn spawn_entity(&mut self) -> Entity {
        self.entities.push(Some(Vec::with_capacity(1)));
        Entity(self.entities.len() as u32 - 1)
    }

    fn despawn_entity(&mut self, entity: &Entity) {
        self.entities[entity.0 as usize] = None;
    }

    fn component_kinds(&mut self, entity: &Entity) -> Vec<ComponentKind> {
        self.components(*entity).into_iter().flatten().map(|(kind, _)| *kind).collect()
    }

    fn component_mut<R: ReplicatedComponent>(&mut self, entity: &Entity) -> Option<ReplicaMutWrapper<'_, R>> {
        Some(ReplicaMutWrapper::new(Borrowed(self.get_mut::<R>(*entity)?)))
    }

    fn component_mut_of_kind(&mut self, entity: &Entity, kind: &ComponentKind) -> Option<ReplicaDynMutWrapper<'_>> {
        Some(ReplicaDynMutWrapper::new(self.find_mut(*entity, *kind)?.dyn_mut()))
    }

    fn component_apply_update(
        &mut self,
        converter: &dyn LocalEntityAndGlobalEntityConverter,
        entity: &Entity,
        kind: &ComponentKind,
        update: ComponentUpdate,
    ) -> Result<(), SerdeErr> {
        self.find_mut(*entity, *kind).map_or(Ok(()), |component| component.read_apply_update(converter, update))
    }

    fn component_apply_field_update(
        &mut self,
        converter: &dyn LocalEntityAndGlobalEntityConverter,
        entity: &Entity,
        kind: &ComponentKind,
        update: ComponentFieldUpdate,
    ) -> Result<(), SerdeErr> {
        self.find_mut(*entity, *kind).map_or(Ok(()), |component| component.read_apply_field_update(converter, update))
    }

    fn insert_component<R: ReplicatedComponent>(&mut self, entity: &Entity, component: R) {
        self.insert_boxed_component(entity, Box::new(component));
    }

    fn insert_boxed_component(&mut self, entity: &Entity, component: Box<dyn Replicate>) {
        if let Some(components) = self.components(*entity) {
            components.push((component.kind(), component));
        }
    }

    fn remove_component<R: ReplicatedComponent>(&mut self, entity: &Entity) -> Option<R> {
        let component = self.remove_component_of_kind(entity, &ComponentKind::of::<R>())?;
        component.to_boxed_any().downcast().ok().map(|component| *component)
    }

    fn remove_component_of_kind(&mut self, entity: &Entity, wanted: &ComponentKind) -> Option<Box<dyn Replicate>> {
        let components = self.components(*entity)?;
        let place = components.iter().position(|(kind, _)| kind == wanted)?;
        Some(components.swap_remove(place).1)
    }

    unused! {
        local_duplicate_entity(&Entity) -> Entity;
        local_duplicate_components(&Entity, &Entity);
        mirror_entities(&Entity, &Entity);
        mirror_components(&Entity, &Entity, &ComponentKind);
        entity_publish(&ComponentKinds, Converter, &dyn GlobalWorldManagerType, &Entity);
        component_publish(&ComponentKinds, Converter, &dyn GlobalWorldManagerType, &Entity, &ComponentKind);
        entity_unpublish(&Entity);
        component_unpublish(&Entity, &ComponentKind);
        entity_enable_delegation(&ComponentKinds, Converter, &dyn GlobalWorldManagerType, &Entity);
        component_enable_delegation(&ComponentKinds, Converter, &dyn GlobalWorldManagerType, &Entity, &ComponentKind);
        entity_disable_delegation(&Entity);
        component_disable_delegation(&Entity, &ComponentKind);
    }
}
